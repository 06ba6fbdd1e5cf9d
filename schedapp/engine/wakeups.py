"""Hints that there is work, on top of polling. Losing one costs only time."""

import errno
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.db import transaction

Role = Literal["scheduler", "worker"]


def _folder() -> Path:
    return Path(settings.SCHEDAPP_HOME) / "wakeups"


class Doorbell:
    """A named pipe in the home: unlike a socket's, its path can be of any length."""

    def __init__(self, process_name: str) -> None:
        _folder().mkdir(mode=0o700, exist_ok=True)
        self._path = _folder() / process_name
        os.mkfifo(self._path, 0o600)
        self._pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._pipe

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._pipe, b".")

    def answer(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 65_536)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._pipe)


def wake(role: Role) -> None:
    """Wake every process of this role once the current transaction has committed."""
    transaction.on_commit(partial(_ring_all, role))


def _ring_all(role: Role) -> None:
    with suppress(FileNotFoundError), os.scandir(_folder()) as bells:
        for bell in bells:
            if bell.name.startswith(role):
                with suppress(OSError):
                    _ring(bell.path, b".")


def _ring(path: str | Path, sound: bytes) -> None:
    pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    try:
        os.write(pipe, sound)
    finally:
        os.close(pipe)


def has_died(process_name: str) -> bool:
    """True only if the process had its doorbell in this home and holds it no longer."""
    try:
        _ring(_folder() / process_name, b"")
    except OSError as error:
        return error.errno == errno.ENXIO
    return False


def remove_doorbell(process_name: str) -> None:
    (_folder() / process_name).unlink(missing_ok=True)
