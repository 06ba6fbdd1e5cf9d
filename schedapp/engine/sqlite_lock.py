"""Waits for SQLite's write lock.

SQLite keeps no queue of writers, and its own wait soon tries only ten times a second. A process that writes in a loop,
such as a retry of many runs, frees the lock too briefly for that, and would hold up every fire until it was done.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections, transaction

from schedapp.models import sql

_POLL_SECONDS = 0.0003
_SLOW_POLL_SECONDS, _SLOW_AFTER_SECONDS = 0.005, 2


@contextmanager
def atomic_without_backing_off() -> Iterator[None]:
    database = connections[sql.ALIAS]
    database.ensure_connection()  # So that the wrapper sees no statement but BEGIN.
    with ExitStack() as stack:
        with database.execute_wrapper(_poll_for_lock):
            stack.enter_context(transaction.atomic(sql.ALIAS))
        yield


def _poll_for_lock(execute: Any, begin: str, parameters: Any, many: bool, context: dict[str, Any]) -> None:
    database, began = context["connection"], time.monotonic()
    with database.wrap_database_errors:
        [(timeout_ms,)] = database.connection.execute("PRAGMA busy_timeout")
        database.connection.execute("PRAGMA busy_timeout=0")
        try:
            while True:
                try:
                    database.connection.execute(begin)
                    return
                except sqlite3.OperationalError as error:
                    waited = time.monotonic() - began
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY") or waited * 1000 >= timeout_ms:
                        raise
                time.sleep(_POLL_SECONDS if waited < _SLOW_AFTER_SECONDS else _SLOW_POLL_SECONDS)
        finally:
            database.connection.execute(f"PRAGMA busy_timeout={timeout_ms}")
