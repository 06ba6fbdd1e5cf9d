"""What a schedule would do, worked out without a database."""
