"""The command line. It loads Django only for commands that need it."""
