"""Turns reports into what templates show."""
