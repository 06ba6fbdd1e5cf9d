"""Stores jobs, triggers and their resources. Every change is a `deploy`."""
