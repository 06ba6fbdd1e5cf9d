"""Moves SQLite's write-ahead log into the database.

Older SQLite can lose a commit that races a checkpoint on another connection. So automatic checkpoints are off, and
these run while holding the write lock.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from schedapp.engine.transactions import writing
from schedapp.models import sql

_LARGE = 8_000_000


def checkpoint_if_large() -> None:
    name = connection.settings_dict["NAME"]
    if sql.is_postgres() or Path(f"{name}-wal").stat().st_size < _LARGE:
        return
    with writing(), connection.wrap_database_errors, closing(sqlite3.connect(name)) as other:
        other.execute("PRAGMA wal_checkpoint(PASSIVE)")
