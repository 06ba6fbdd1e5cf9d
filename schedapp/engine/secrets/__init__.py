"""Secrets, and the key that encrypts them."""
