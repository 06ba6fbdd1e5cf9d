"""Reads passwords and secrets, which never go on a command line where other users could see them."""

import sys

import typer

from schedapp.cli.output import warn
from schedapp.spec.problems import InvalidInput
from schedapp.spec.secrets import as_pasted

_MOST_BYTES = 100_000


def read_private(what: str) -> str:
    """Read from standard input, without echo if that is a terminal."""
    if sys.stdin.isatty():
        return str(typer.prompt(what.capitalize(), hide_input=True, err=True))
    data = sys.stdin.buffer.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise InvalidInput("this is over the limit of 64 kB", what)
    try:
        text = as_pasted(data.decode("utf-8-sig"))
    except UnicodeError:
        raise InvalidInput("this is not UTF-8 text; save it as that, or encode binary data as base64", what) from None
    if what in ("value", "password") and "\n" not in text and text != text.strip():
        warn(f"The {what} starts or ends with a space, which is kept.")
    return text
