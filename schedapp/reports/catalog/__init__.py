"""What is defined."""
