"""Carries a whole installation from SQLite to PostgreSQL. It copies tables as it finds them, so none is left out."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.db.migrations.recorder import MigrationRecorder

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.secrets.keys import KEY_CHECK, key_check
from schedapp.engine.storage.restore_guard import BACKUP_MARK, MOVED_MARK, hold_if_restored, write_mark
from schedapp.engine.transactions import write_transaction
from schedapp.models import Process, Setting, sql
from schedapp.models.fields import to_micros
from schedapp.models.installation import STALE_AFTER
from schedapp.models.sql import connection

# Starting schedapp on an empty database fills these, so their rows are nobody's work.
_MADE_BY_STARTING = {"django_content_type", "auth_permission", "auth_group", "schedapp_setting", "schedapp_process"}
_MIGRATIONS = "django_migrations"
_quoted = connection.ops.quote_name


class CannotCopy(Exception):
    """The message says what to do about it. Neither database has changed."""


def copy_from_sqlite(path: Path, actor: Actor, now: datetime) -> dict[str, int]:
    """Copy into the PostgreSQL database in use, all or nothing. Return how many rows each table had."""
    actor.require(Role.ADMIN)
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as source, source:
            source.execute("BEGIN IMMEDIATE")  # Nothing can be added behind the copy's back.
            with write_transaction(idle_timeout=3600):
                counts = _copy(source, now)
                rows = {"rows": sum(counts.values())}
                audit.record(actor, now, "installation.copied", "the installation", after=rows)
                write_mark(source, MOVED_MARK, now)  # Otherwise jobs could fire from both databases.
    except sqlite3.Error as error:
        raise CannotCopy(f"Cannot read {path} as schedapp's SQLite database: {error}.") from None
    return counts


def _copy(source: sqlite3.Connection, now: datetime) -> dict[str, int]:
    tables = [table for table in connection.introspection.table_names() if table != _MIGRATIONS]
    _check_source(source, tables)
    _check_target(tables, now)
    sql.query(f"TRUNCATE {', '.join(map(_quoted, tables))}")
    counts = {table: _copy_table(source, table) for table in _tables_in(source) if table in tables}
    # A source that has been moved once already is as out of date as a backup.
    Setting.objects.filter(key=MOVED_MARK).update(key=BACKUP_MARK)
    hold_if_restored(now)
    sql.query("ANALYZE")
    return counts


def _check_source(source: sqlite3.Connection, tables: list[str]) -> None:
    check = source.execute("SELECT value FROM schedapp_setting WHERE key = ?", [KEY_CHECK]).fetchone()
    if check and json.loads(check[0]) != key_check(settings.SECRET_KEY):
        raise CannotCopy("The SQLite database was made with another secret key. Set SCHEDAPP_SECRET_KEY to that key.")
    applied = set(source.execute(f"SELECT app, name FROM {_MIGRATIONS}"))
    ours, apps = set(MigrationRecorder(connection).applied_migrations()), {app for app, _ in applied}
    if any(app in apps for app, _ in ours - applied):
        raise CannotCopy(
            "The SQLite database is from an older version. "
            "Run `schedapp jobs list` once without SCHEDAPP_DATABASE_URL to upgrade it."
        )
    for table in _tables_in(source):
        if table not in (*tables, _MIGRATIONS) and source.execute(f"SELECT 1 FROM {_quoted(table)}").fetchone():
            raise CannotCopy(
                f"PostgreSQL has no table {table}. Run this with the version and the settings that used SQLite."
            )
    recently = to_micros(datetime.now(UTC) - STALE_AFTER)  # Those processes went by this machine's clock.
    if source.execute("SELECT 1 FROM schedapp_process WHERE NOT stopped AND seen_at > ?", [recently]).fetchone():
        raise CannotCopy("schedapp is still running on the SQLite database. Stop it first.")


def _check_target(tables: list[str], now: datetime) -> None:
    if Process.objects.direct().alive(now).exists():
        raise CannotCopy("schedapp is already running on the PostgreSQL database. Stop it first.")
    for table in tables:
        if table not in _MADE_BY_STARTING and sql.query(f"SELECT 1 FROM {_quoted(table)} LIMIT 1"):
            raise CannotCopy(f"The PostgreSQL database is in use: {table} has rows. Name an empty database.")


def _copy_table(source: sqlite3.Connection, table: str) -> int:
    rows, count = source.execute(f"SELECT * FROM {_quoted(table)}"), 0
    statement = f"COPY {_quoted(table)} ({', '.join(_quoted(column[0]) for column in rows.description)}) FROM STDIN"
    with connection.wrap_database_errors, connection.connection.cursor().copy(statement) as copy:
        for row in rows:
            # Only SQLite stores NUL in text, as in the name typed at a failed login.
            copy.write_row([value.replace("\0", "\ufffd") if type(value) is str else value for value in row])
            count += 1
    # From the last id ever given, so that the ids of pruned runs are not given again.
    for (last,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", [table]):
        for sequence in connection.introspection.get_sequences(connection.cursor(), table):
            sql.query("SELECT setval(?, ?)", _quoted(sequence["name"]), last)
    return count


def _tables_in(source: sqlite3.Connection) -> list[str]:
    statement = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    return [name for (name,) in source.execute(statement)]
