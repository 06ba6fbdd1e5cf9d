"""Copies of a SQLite database."""

import os
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from schedapp.conf import app_options
from schedapp.engine.storage.restore_guard import BACKUP_MARK, write_mark
from schedapp.models import sql
from schedapp.models.sql import connection
from schedapp.spec.problems import InvalidInput


def back_up(target: Path, now: datetime) -> None:
    """This is safe while everything runs. The file appears only once it is whole, and only its owner can read it."""
    if sql.is_postgres():
        raise InvalidInput("This installation is on PostgreSQL; back it up with pg_dump.")
    if target.exists():
        raise InvalidInput(f"{target} already exists; choose another name.")
    connection.ensure_connection()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, connection.wrap_database_errors:
        draft = Path(scratch) / target.name
        draft.touch(0o600)
        with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
            connection.connection.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
            write_mark(copy, BACKUP_MARK, now)
        draft.rename(target)


def back_up_in_home(occasion: str, now: datetime) -> Path:
    folder = app_options().home / "backups"
    for private in (folder.parent, folder):  # A project has no home until it needs one.
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    target = folder / f"{occasion}-{now:%Y%m%d-%H%M%S}-{os.getpid()}.db"
    back_up(target, now)
    return target
