"""The HTTP API, which the CLI uses too."""

MAX_REQUEST_BYTES = 64_000_000  # A 20 MB file and its code, once encoded as JSON.
