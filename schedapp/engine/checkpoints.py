"""Moves SQLite's write-ahead log into the database.

Older SQLite can lose a commit that races a checkpoint on another connection. So automatic checkpoints are off, and
these run while holding the write lock.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from django.db import connection

from schedapp.engine.transactions import writing
from schedapp.models import sql

_LARGE = 8_000_000  # The `journal_size_limit` in the settings, to which the file shrinks when it is next used.
_LEAST_SECONDS_APART = 0.1  # A slow reader can keep the log large, whatever is done.


class Checkpoints:
    def __init__(self) -> None:
        self._log = None if sql.is_postgres() else Path(f"{connection.settings_dict['NAME']}-wal")
        self._next_at = 0.0

    def run_if_needed(self) -> None:
        if self._log is None or time.monotonic() < self._next_at or self._log.stat().st_size <= _LARGE:
            return
        name = connection.settings_dict["NAME"]
        with writing(), connection.wrap_database_errors, closing(sqlite3.connect(name)) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._next_at = time.monotonic() + _LEAST_SECONDS_APART
