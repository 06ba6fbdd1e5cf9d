"""A job scheduler that shows what will run, what ran, and why something did not."""
