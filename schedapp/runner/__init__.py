"""Runs attempts in child processes and reports their output and results. Knows no database."""
