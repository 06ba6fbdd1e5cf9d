"""`schedapp.Client`, and the calls over HTTP that it shares with the CLI."""
