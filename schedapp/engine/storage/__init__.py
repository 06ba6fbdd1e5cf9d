"""Looks after the database as a whole."""
