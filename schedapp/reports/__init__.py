"""Read-only answers for the pages, the API and the CLI."""
