"""Hints that there is work, on top of polling. Losing one costs only time.

Processes that share a home write to each other's named pipes. PostgreSQL's NOTIFY carries the hint to other machines.
"""

import errno
import logging
import os
import socket
import threading
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from django.db import transaction

from schedapp.conf import app_options
from schedapp.models import sql
from schedapp.models.enums import ProcessRole
from schedapp.models.sql import connection

log = logging.getLogger(__name__)

_LISTEN_SECONDS = 1


def _folder() -> Path:
    return _folder_in(app_options().home)


@cache  # Every call that is enqueued asks.
def _folder_in(home: Path) -> Path:
    return home / "wakeups"


def _this_home() -> str:
    return f"{socket.gethostname()}:{app_options().home}"


class WakeupListener:
    """A named pipe in the home: unlike a socket's, its path can be of any length. Its name starts with its role."""

    def __init__(self, process_name: str) -> None:
        _folder().mkdir(mode=0o700, exist_ok=True)
        self._path = _folder() / process_name
        os.mkfifo(self._path, 0o600)
        self._pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        self._closed = threading.Event()
        if sql.is_postgres():
            threading.Thread(target=self._relay, args=(process_name.partition("-")[0],), daemon=True).start()

    def fileno(self) -> int:
        return self._pipe

    def notify(self) -> None:
        if not self._closed.is_set():  # A signal's handler may call this at any time.
            with suppress(BlockingIOError):
                os.write(self._pipe, b".")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 65_536)

    def close(self) -> None:
        self._closed.set()
        self._path.unlink(missing_ok=True)
        os.close(self._pipe)

    def _relay(self, role: str) -> None:
        """Pass on the hints that other machines send through PostgreSQL."""
        import psycopg

        from schedapp.models.prepared_statements import is_pooled

        here = _this_home()
        while not self._closed.is_set():
            with (
                suppress(psycopg.Error),
                psycopg.connect(**connection.get_connection_params(), autocommit=True) as listener,
            ):
                if is_pooled(listener):  # It would hand what we listen for to its other clients.
                    log.info("The database is behind a pooler, so news from other machines is found by polling.")
                    return
                listener.execute(f"LISTEN schedapp_{role}")
                while not self._closed.is_set():
                    for notice in listener.notifies(timeout=_LISTEN_SECONDS):
                        if notice.payload != here:
                            with suppress(OSError):
                                _write_to_pipe(self._path, b".")
            self._closed.wait(_LISTEN_SECONDS)


def wake(role: ProcessRole) -> None:
    """Wake every process of this role once the current transaction has committed."""
    if sql.is_postgres():
        sql.prepared("SELECT pg_notify(?, ?)", f"schedapp_{role}", _this_home())
    transaction.on_commit(partial(_notify_all, role), sql.ALIAS)


def _notify_all(role: str) -> None:
    with suppress(FileNotFoundError, PermissionError), os.scandir(_folder()) as pipes:
        for pipe in pipes:
            if pipe.name.startswith(role):
                with suppress(OSError):
                    _write_to_pipe(pipe.path, b".")


def _write_to_pipe(path: str | Path, data: bytes) -> None:
    pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    try:
        os.write(pipe, data)
    finally:
        os.close(pipe)


def has_died(process_name: str) -> bool:
    """True only if the process had its pipe in this home and holds it no longer."""
    try:
        _write_to_pipe(_folder() / process_name, b"")
    except OSError as error:
        return error.errno == errno.ENXIO
    return False


def remove_wakeup_pipe(process_name: str) -> None:
    (_folder() / process_name).unlink(missing_ok=True)


def remove_dead_wakeup_pipes(prefix: str) -> None:
    for path in _folder().glob(f"{prefix}*"):
        if has_died(path.name):
            remove_wakeup_pipe(path.name)
