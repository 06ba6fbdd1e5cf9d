"""Each feature through each interface, at a usual size and at ten times that. See docs/speed.md."""
