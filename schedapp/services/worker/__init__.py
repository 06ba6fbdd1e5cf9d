"""The worker process, with or without a broker."""
