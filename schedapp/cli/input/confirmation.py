"""Asks before a command does something that is large or cannot be undone."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from schedapp.cli.failure import Failure
from schedapp.cli.output import plain
from schedapp.spec.problems import InvalidInput, NeedsConfirmation

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]


def confirm(question: str, yes: bool) -> None:
    """Return only on a yes. With nobody to ask, a missing `--yes` is bad input."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidInput(f"{question} Add --yes to go ahead.")
    if not typer.confirm(plain(question), err=True):
        raise Failure("Nothing was changed.")


def confirming(send: Callable[[bool], Any], yes: bool, question: str = "Continue?") -> Any:
    """Call `send(yes)`. If the server wants a confirmation, ask for it and send again."""
    try:
        return send(yes)
    except NeedsConfirmation as error:
        confirm(f"{error} {question}", False)
        return send(True)
