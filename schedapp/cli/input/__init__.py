"""What commands take in: arguments, edits, confirmations, secrets and files."""
