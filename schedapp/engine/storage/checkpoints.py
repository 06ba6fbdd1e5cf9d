"""Moves SQLite's write-ahead log into the database. That is when the file grows or shrinks, so room is made here too.

Older SQLite can lose a commit that races a checkpoint on another connection. So automatic checkpoints are off, and
these run while holding the write lock.
"""

import logging
import sqlite3
import time
from contextlib import closing, suppress

from django.db import DatabaseError

from schedapp.engine.storage.disk_space import adjust_ballast, remove_oldest_logs, used_bytes
from schedapp.engine.transactions import write_transaction
from schedapp.models import LogChunk, sql
from schedapp.models.disk import database_disk, database_file, file_size
from schedapp.models.sql import connection

log = logging.getLogger(__name__)

_LARGE_WAL_BYTES = 8_000_000  # The settings' `journal_size_limit`, to which the file shrinks when it is next used.
_SECONDS_AFTER_A_READER = 0.1  # A slow reader can keep the log large, whatever is done.
_REMOVING_SECONDS = 0.25
_SECONDS_BETWEEN_WARNINGS = 600


def checkpoint() -> bool:
    """Return whether the database file now holds everything. A reader of an older state prevents that."""
    if sql.is_postgres():
        return True
    with write_transaction(), connection.wrap_database_errors, closing(sqlite3.connect(database_file())) as other:
        other.execute("PRAGMA fullfsync=ON")  # As in the settings.
        _, written, moved = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(written == moved)


def close_database() -> None:
    """Leave everything in the database file itself. Call it as a process ends."""
    if not sql.is_postgres() and database_file("-wal").exists():
        with suppress(DatabaseError):
            # There is no need to wait: a process that holds the write lock will do the same when it ends.
            sql.query("PRAGMA busy_timeout=0")
            checkpoint()
    connection.close()


class Checkpoints:
    """Whatever stores logs calls `run_if_needed` after each transaction, so it cannot fill the disk unseen."""

    def __init__(self) -> None:
        self._next_at = self._warn_at = 0.0

    def run_if_needed(self) -> None:
        if sql.is_postgres():
            return
        adjust_ballast()
        if time.monotonic() < self._next_at:
            return
        is_short = _free_share_of_reserve() < 1 and LogChunk.objects.exists()
        if not is_short and file_size("-wal") <= _LARGE_WAL_BYTES:
            return
        if not _checkpoint_making_room():
            self._next_at = time.monotonic() + _SECONDS_AFTER_A_READER
        elif is_short:
            self._make_room()

    def _make_room(self) -> None:
        until = time.monotonic() + _REMOVING_SECONDS
        # After a checkpoint, the write-ahead log gives back what it has beyond its usual size.
        while (share := _free_share_of_reserve(coming=max(file_size("-wal") - _LARGE_WAL_BYTES, 0))) < 1:
            if (share > 0.5 and time.monotonic() > until) or not remove_oldest_logs():
                return
            if time.monotonic() >= self._warn_at:
                log.warning("The database's disk is nearly full, so the oldest logs are being removed.")
                self._warn_at = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            if not _checkpoint_making_room():  # Deleting frees nothing meanwhile, and would go on to the last log.
                return


def _checkpoint_making_room() -> bool:
    """If the file has no room to grow by what the write-ahead log holds, logs are removed until it need not."""
    while True:
        try:
            return checkpoint()
        except DatabaseError as error:
            if getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_FULL" or not remove_oldest_logs():
                raise


def _free_share_of_reserve(coming: int = 0) -> float:
    """Count as free what the file holds beyond the pages in use. The result is 1 or more when all is well."""
    free, reserve = database_disk()
    return (free + coming + file_size("-ballast") + file_size() - used_bytes()) / reserve
