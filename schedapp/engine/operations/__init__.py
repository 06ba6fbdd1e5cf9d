"""What an operator does to runs."""
