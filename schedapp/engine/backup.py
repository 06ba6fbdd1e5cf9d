"""Copies of a SQLite database, and what must happen before a copy is allowed to schedule anything."""

import json
import os
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Min

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.transactions import writing
from schedapp.models import Attempt, Backfill, Pause, Process, Run, Setting, Trigger, sql
from schedapp.spec.problems import InvalidInput

# Written into the copy itself, so that it is known for one however it is put back.
BACKUP_MARK = "backup_taken_at"


def back_up(target: Path, now: datetime) -> None:
    """Safe while everything runs. The file appears only once it is whole, and only its owner can read it."""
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
            copy.execute(
                "REPLACE INTO schedapp_setting (key, value) VALUES (?, ?)", (BACKUP_MARK, json.dumps(now.isoformat()))
            )
        draft.rename(target)


def back_up_in_home(occasion: str, now: datetime) -> Path:
    folder = Path(settings.SCHEDAPP_HOME) / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    target = folder / f"{occasion}-{now:%Y%m%d-%H%M%S}-{os.getpid()}.db"
    back_up(target, now)
    return target


def hold_restored(actor: Actor, now: datetime) -> None:
    """Whatever was unfinished or due since the copy was made may have run, so none of it is started again."""
    reason = "The database was restored from a backup, and this may have run since that was taken."
    with writing():
        # From the earliest cursor, which also covers whatever a catch-up still owed.
        start = Trigger.objects.aggregate(first=Min("next_due_at"))["first"] or now
        Pause.objects.create(cause="maintenance", reason=reason, start=min(start, now))
        Attempt.objects.filter(finished_at=None).update(
            state="lost", reason=reason, finished_at=now, token=None, awaits=None, waits_for=""
        )
        Run.objects.filter(finished_at=None).update(
            state="failed", reason=reason, finished_at=now, held="", expires_at=None
        )
        Backfill.objects.filter(finished_at=None).update(state="cancelled", finished_at=now, next_due_at=None)
        Trigger.objects.filter(catching_up=True).update(catching_up=False)
        Process.objects.update(stopped=True)
        Setting.objects.filter(key=BACKUP_MARK).delete()
        audit.record(actor, now, "database.restored", "database")
