"""The dashboard. A page parses, calls `engine` or `reports`, and renders."""
