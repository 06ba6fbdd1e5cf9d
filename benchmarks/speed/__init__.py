"""schedapp and its peers, in turn, on the same machine. See docs/speed.md."""
