"""Lets a command that follows a run outlast a restart of the server, as the run itself does."""

import time
from collections.abc import Callable
from typing import TypeVar

from schedapp.cli.output import warn
from schedapp.client.replies import ServerAway

_Answer = TypeVar("_Answer")
_PATIENCE_SECONDS = 300


def patiently(ask: Callable[[], _Answer]) -> _Answer:
    """`ask` must be safe to repeat."""
    give_up_at = None
    while True:
        try:
            return ask()
        except ServerAway as error:
            if give_up_at is None:
                give_up_at = time.monotonic() + _PATIENCE_SECONDS
                warn(f"{error}\nTrying again for up to {_PATIENCE_SECONDS // 60} minutes.")
            elif time.monotonic() >= give_up_at:
                raise
        time.sleep(1)
