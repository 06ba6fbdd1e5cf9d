"""The HTTP API, which the CLI uses too."""
