"""Triggers as plain rows, for reports on all of them: 10,000 model instances take ten times as long to read."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Coalesce
from pydantic_core import from_json

from schedapp.models import Run, sql
from schedapp.models.enums import HeldBy
from schedapp.models.fields import SECOND, to_json, to_micros
from schedapp.models.timing import Timing, stored_timing
from schedapp.spec.trigger import OverlapInForce
from schedapp.timetable.walk import PausedSpan, Walk


class StoredTrigger(NamedTuple):
    """A live trigger's columns, as stored: times are microseconds, and JSON is text."""

    id: int
    job_id: int
    job: str
    name: str
    labels: str
    active: bool
    overlap: OverlapInForce
    jitter: int
    anchor: int | None
    next_due_at: int | None
    next_fire_at: int | None
    fire_count: int
    schedule: str
    calendars: str
    timezone: str
    run_id: int | None = None  # Set if this stands for a delayed run: see `read_delayed_runs`.
    external: bool = False

    def timing(self, now: int = 0) -> Timing:
        """As `Trigger.timing`."""
        return stored_timing(self.schedule, self.calendars, now if self.anchor is None else self.anchor)

    def walk(self, pauses: Sequence[PausedSpan] = ()) -> Walk:
        """As `Trigger.walk`."""
        cursor = self.next_due_at and self.next_due_at // SECOND
        return self.timing().walk(cursor, self.fire_count, self.jitter // SECOND, pauses)

    def is_readable(self) -> bool:
        try:
            self.timing()
        except ValueError:
            return False
        return True


_WITH_CALENDARS = "SELECT id FROM schedapp_schedule WHERE calendars <> '{}'"
_last_read: dict[int, tuple[str, StoredTrigger]] = {}  # Each trigger's row, as text and parsed.


def read_triggers(
    *,
    ids: list[int] | None = None,
    job_ids: list[int] | None = None,
    starting_before: int | None = None,
    zones: list[str] | None = None,
) -> list[StoredTrigger]:
    """`starting_before` leaves out triggers with no fire by then, unless a calendar may have taken one away."""
    columns = """t.id, t.job_id, j.name, t.name, t.labels, t.active, t.overlap, t.jitter, t.anchor,
        t.next_due_at, t.next_fire_at, t.fire_count, s.definition, s.calendars, s.timezone, NULL, j.external"""
    source = """schedapp_trigger t JOIN schedapp_schedule s ON s.id = t.schedule_id
        JOIN schedapp_job j ON j.id = t.job_id WHERE t.deleted_at IS NULL"""
    conditions = {
        "t.id IN ?": ids,
        "t.job_id IN ?": job_ids,
        "s.timezone IN ?": zones,
        f"(t.next_due_at + t.jitter < ? OR t.schedule_id IN ({_WITH_CALENDARS}))": starting_before,
    }
    given = {condition: value for condition, value in conditions.items() if value is not None}
    source = " AND ".join([source, *given])
    if sql.is_postgres():
        return list(map(StoredTrigger._make, sql.query(f"SELECT {columns} FROM {source}", *given.values())))
    # SQLite's driver is slow to convert columns. So a row comes as one text, which is parsed only if it has changed.
    rows = []
    for key, text in sql.query(f"SELECT t.id, json_array({columns}) FROM {source}", *given.values()):
        last = _last_read.get(key)
        if last is None or last[0] != text:
            # Most triggers share most of their texts, and this parser makes one object of each.
            last = _last_read[key] = text, StoredTrigger._make(from_json(text))
        rows.append(last[1])
    if not given and len(_last_read) > 2 * len(rows):  # Most of what it holds has been deleted.
        _last_read.clear()
    return rows


def placed_triggers() -> list[tuple[int, str, str, int | None]]:
    """Return the id, steps, overrides and team of each live trigger that may have a step outside the default lane.

    Delayed runs are included, with the ids that `read_delayed_runs` gives them.
    """
    keys = ['%"queue"%', '%"pool"%', '%"interruptible"%']
    mentioned = " OR ".join(["r.steps || t.run_settings LIKE ?"] * len(keys))
    statement = f"""SELECT t.id, r.steps, t.run_settings, j.team_id FROM (
            SELECT id, job_id, revision_id, run_settings FROM schedapp_trigger WHERE deleted_at IS NULL
            UNION ALL SELECT -d.id, d.job_id, its.revision_id, coalesce(its.run_settings, '{{}}')
            FROM schedapp_run d LEFT JOIN schedapp_trigger its ON its.id = d.trigger_id WHERE d.held = 'time'
        ) t JOIN schedapp_job j ON j.id = t.job_id
            JOIN schedapp_revision r ON r.id = coalesce(t.revision_id, j.revision_id)
        WHERE j.team_id IS NOT NULL OR {mentioned}"""
    return sql.query(statement, *keys)


def read_delayed_runs(runs: "QuerySet[Run]", after: datetime) -> list[StoredTrigger]:
    """Return each of these that is still to come as a trigger that fires once. Its id is the run's, made negative."""
    coming = runs.filter(held=HeldBy.TIME, scheduled_for__gt=after)
    labels_then = Coalesce("trigger__labels", "job__labels", output_field=TextField())
    rows = coming.values_list("id", "job", "job__name", "scheduled_for", labels_then)
    return [
        StoredTrigger(
            id=-run_id,
            job_id=job_id,
            job=job,
            name=f"run {run_id}",
            labels=labels,
            active=True,
            overlap="allow",
            jitter=0,
            anchor=0,
            next_due_at=to_micros(due),
            next_fire_at=to_micros(due),
            fire_count=0,
            schedule=to_json({"at": due.isoformat()}),
            calendars="{}",
            timezone="UTC",
            run_id=run_id,
        )
        for run_id, job_id, job, due, labels in rows
    ]
