"""Triggers that an HTTP request starts."""
