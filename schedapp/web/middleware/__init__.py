"""What requests pass through. `stack.py` puts it around each view; a standalone installation lists a little more."""
