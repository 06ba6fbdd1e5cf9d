"""Fires jobs while everything around them is broken, then checks what the jobs themselves wrote down."""
