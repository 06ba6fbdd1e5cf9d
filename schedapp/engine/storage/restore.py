"""Puts a backup in the database's place."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError

from schedapp.conf import app_options
from schedapp.engine.secrets.keys import KEY_CHECK, key_check
from schedapp.engine.storage.backup import back_up_in_home
from schedapp.engine.storage.prepare import is_empty, prepare_database, refuse_newer
from schedapp.engine.storage.restore_guard import BACKUP_MARK, MOVED_MARK
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import has_died
from schedapp.home import create_home
from schedapp.models import Process, Setting, sql
from schedapp.models.disk import database_file
from schedapp.models.sql import connection
from schedapp.spec.problems import InvalidInput


def restore(backup: Path, now: datetime) -> Path | None:
    """Return where the database that it replaces was put, if there was one."""
    if sql.is_postgres():
        raise InvalidInput("This installation is on PostgreSQL: use pg_restore.")
    if not backup.is_file():
        raise InvalidInput(f"There is no file {backup}.")
    with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as source:
        _check(source, backup)
        create_home()
        refuse_while_running(now)
        replaced = _set_aside(now)
        connection.ensure_connection()
        with connection.wrap_database_errors:
            source.backup(connection.connection)
    connection.close()
    prepare_database()
    return replaced


def restore_in_place(now: datetime) -> None:
    """Hold a database that was put back by other means, such as from a snapshot of its disk."""
    if is_empty():
        raise InvalidInput("This database is empty. Put the backup into it first, or check SCHEDAPP_DATABASE_URL.")
    with write_transaction():
        Setting.objects.filter(key=MOVED_MARK).delete()
        Setting.write(BACKUP_MARK, now.isoformat())
    prepare_database()


def refuse_while_running(now: datetime) -> None:
    try:
        running = [process for process in Process.objects.direct().alive(now) if not has_died(process.name)]
    except DatabaseError:  # Empty or damaged, so nothing can be using it.
        return
    if running:
        raise InvalidInput(
            f"A {running[0].role} is running on {running[0].host} (pid {running[0].pid}); stop it first. "
            "One that was killed, or is only on record in the backup, is counted for 10 seconds."
        )


def _check(source: sqlite3.Connection, backup: Path) -> None:
    try:
        stored = dict(source.execute("SELECT key, value FROM schedapp_setting"))
        applied = [name for (name,) in source.execute("SELECT name FROM django_migrations WHERE app = 'schedapp'")]
        is_whole = source.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        is_whole = False
    if not is_whole or BACKUP_MARK not in stored:
        raise InvalidInput(f"{backup} is damaged, or was not made by schedapp backup. Nothing was changed.")
    refuse_newer(applied)
    if json.loads(stored[KEY_CHECK]) != key_check(settings.SECRET_KEY):
        raise InvalidInput(
            f"{backup} was made with another secret key. Set SCHEDAPP_SECRET_KEY to that key, or put its "
            f"secret.key in {app_options().home}. Nothing was changed."
        )


def _set_aside(now: datetime) -> Path | None:
    """Back the present database up or, if it is too damaged for that, move its files away."""
    try:
        return back_up_in_home("before-restore", now) if connection.introspection.table_names() else None
    except DatabaseError as error:
        if getattr(error.__cause__, "sqlite_errorname", "") not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
    connection.close()
    damaged = f".damaged-{now:%Y%m%d-%H%M%S}"
    for suffix in ("-wal", "-shm", ""):
        if database_file(suffix).exists():
            database_file(suffix).rename(database_file(damaged + suffix))
    database_file().touch(0o600)
    return database_file(damaged)
