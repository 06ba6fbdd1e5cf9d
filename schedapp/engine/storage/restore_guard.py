"""Keeps a copy of a database from running again what the original has run."""

import json
import sqlite3
from datetime import datetime

from django.db.models import Min

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Backfill, Handover, Pause, Process, Run, SeenFile, Setting, Trigger, Watch, sql
from schedapp.models.enums import (
    WAS_DOWN,
    AttemptState,
    BackfillState,
    HeldBy,
    PauseCause,
    RunState,
    SkipCause,
    WaitsFor,
)
from schedapp.models.watch import FileState, new_version

# Written into a SQLite backup, so that it is known for one however it is put back.
BACKUP_MARK = "backup_taken_at"
# Written into a SQLite database whose contents have moved to PostgreSQL.
MOVED_MARK = "moved_at"
# pg_restore makes tables anew, with other ids. A failover, pg_upgrade and VACUUM FULL keep them.
_TABLE_ID = "table_id"


def write_mark(database: sqlite3.Connection, mark: str, now: datetime) -> None:
    """Put `BACKUP_MARK` or `MOVED_MARK` in a SQLite database other than the one in use."""
    database.execute("REPLACE INTO schedapp_setting (key, value) VALUES (?, ?)", (mark, json.dumps(now.isoformat())))


def hold_if_restored(now: datetime) -> None:
    if not _unhandled_marks():
        return
    with write_transaction():
        marks = _unhandled_marks()  # Again, since parts that start together must hold it only once.
        if any(marks.values()):
            _hold(now)
        Setting.objects.filter(key=BACKUP_MARK).delete()
        if _TABLE_ID in marks:
            Setting.write(_TABLE_ID, _table_id())


def _unhandled_marks() -> dict[str, object]:
    """Return the signs that this may be a copy, each with its stored value, which is None in a new database."""
    marks = dict(Setting.objects.filter(key__in=[BACKUP_MARK, _TABLE_ID]).values_list("key", "value"))
    if sql.is_postgres() and marks.setdefault(_TABLE_ID, None) == _table_id():
        del marks[_TABLE_ID]
    return marks


def _table_id() -> int:
    return int(sql.query("SELECT 'schedapp_setting'::regclass::oid")[0][0])


def _hold(now: datetime) -> None:
    """Whatever was unfinished or due since the copy was made may have run, so none of it is started again."""
    reason = "The database was restored from a backup, and this may have run since that was taken."
    # From the earliest cursor, which also covers whatever a catch-up still owed.
    start = Trigger.objects.aggregate(first=Min("next_due_at"))["first"] or now
    Pause.objects.get_or_create({"start": min(start, now)}, cause=PauseCause.MAINTENANCE, reason=reason, end=None)
    awaited = Attempt.objects.filter(state=AttemptState.WAITING, waits_for=WaitsFor.REPORT)
    Run.objects.filter(pk__in=awaited.values("run")).update(
        state=RunState.SKIPPED, cause=SkipCause.UNKNOWN, reason=WAS_DOWN, finished_at=now
    )
    awaited.end(AttemptState.SKIPPED, WAS_DOWN, now)
    Attempt.objects.end(AttemptState.LOST, reason, now)
    Run.objects.filter(finished_at=None).exclude(held=HeldBy.TIME, scheduled_for__gt=now).update(
        state=RunState.FAILED, reason=reason, finished_at=now, held="", expires_at=None, times_out_at=None
    )
    Backfill.objects.filter(finished_at=None).update(state=BackfillState.CANCELLED, finished_at=now, next_due_at=None)
    Trigger.objects.filter(catching_up=True).update(catching_up=False)
    _hold_events(now)
    Process.objects.update(stopped=True)
    audit.record(SYSTEM, now, "database.restored", "database")


def _hold_events(now: datetime) -> None:
    """Files that have come since wait for a decision, and ends that an `after` was holding no longer count."""
    Watch.objects.update(since=now, version=new_version())
    SeenFile.objects.filter(state=FileState.ACCEPTED).update(state=FileState.EXISTING)
    Handover.objects.filter(run=None).update(attempts=None)
