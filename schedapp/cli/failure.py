"""The error that makes a command exit with status 1."""

from collections.abc import Iterator
from contextlib import contextmanager


class Failure(Exception):
    """The command was sound but could not be carried out. The message is all that the user sees."""


@contextmanager
def failing_as(opening: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turn these kinds of error into a `Failure`, whose message is the opening words and then the error's own."""
    try:
        yield
    except kinds as error:
        raise Failure(f"{opening} {error}") from None
