"""What commands take in: arguments, edits, secrets and files."""
