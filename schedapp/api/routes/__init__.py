"""One module for each kind of thing. Each has a `router`."""
