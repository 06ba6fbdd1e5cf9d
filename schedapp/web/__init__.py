"""The dashboard. A page parses, calls `engine` or `reports`, and renders."""

MAX_FORM_FIELDS = 30_000  # The editor posts about 50 fields for each step.
