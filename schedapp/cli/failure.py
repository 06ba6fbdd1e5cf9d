"""The error that makes a command exit with status 1."""


class Failure(Exception):
    """The command was sound but could not be carried out. The message is all that the user sees."""
