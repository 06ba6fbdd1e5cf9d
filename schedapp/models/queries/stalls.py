"""Unfinished runs that have been waiting since before a given time. reports/health/stalls/late.py judges them.

The alerts ask every few seconds, so each statement is worded to keep both planners on the indexes of unfinished work.
"""

from datetime import datetime
from typing import NamedTuple

from schedapp.models import sql
from schedapp.models.dependencies import AWAITED_KEY_SQL
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.runs import RUN_COLUMNS
from schedapp.models.rows import RunRow

Waiting = list[tuple[RunRow, datetime]]  # Each run with the time at which its wait began.


class AwaitingStep(NamedTuple):
    run: RunRow
    since: datetime
    waits_for: str
    awaited_key: str
    has_timeout: bool
    is_awaited_run_unfinished: bool


# The `|| ''` keeps PostgreSQL from reading the whole queue's index for each run.
_QUEUED_SINCE = """SELECT min(
        CASE WHEN a.number = 1 AND r.started_at IS NULL THEN coalesce(r.unserved_since, a.not_before)
        ELSE a.not_before END
    ) FROM schedapp_attempt a WHERE a.run_id = r.id AND a.state || '' = 'queued'"""


def queued_in_lanes(lanes: list[str], before: datetime) -> Waiting:
    return _oldest_of_each_trigger(f"{_QUEUED_SINCE} AND a.lane IN ?", "true", before, lanes)


def queued_without_progress(before: datetime, now: datetime) -> Waiting:
    """Leave out backfills, which give way by design, and runs of which another step is running or has just ended."""
    condition = """r.backfill_id IS NULL AND (r.started_at IS NULL OR (
        SELECT max(CASE WHEN token IS NOT NULL AND checks = 0 THEN ? ELSE coalesce(finished_at, 0) END)
        FROM schedapp_attempt WHERE run_id = r.id
    ) < ?)"""
    return _oldest_of_each_trigger(_QUEUED_SINCE, condition, before, to_micros(now), to_micros(before))


def held_runs(before: datetime) -> Waiting:
    """Leave out held runs that have attempts: those were cleared, long after their due time and on purpose."""
    since = """coalesce(r.unserved_since, CASE WHEN r.kind = 'event' THEN r.queued_at END, r.scheduled_for + coalesce(
        (SELECT jitter FROM schedapp_trigger WHERE id = r.trigger_id AND r.on_schedule), 0
    ))"""
    condition = """r.held > '' AND r.backfill_id IS NULL
        AND (SELECT 1 FROM schedapp_attempt WHERE run_id = r.id LIMIT 1) IS NULL"""
    return _oldest_of_each_trigger(since, condition, before)


def runs_blocking_catch_up(before: datetime) -> Waiting:
    """Return the runs behind which `missed: all` keeps a due time, with when that should have fired."""
    # Each `+ 0` keeps the planner out of the trigger's history.
    statement = f"""SELECT t.next_fire_at, {RUN_COLUMNS} FROM schedapp_trigger t CROSS JOIN schedapp_run r
        WHERE t.catching_up AND t.next_fire_at < ? AND r.id = (
            SELECT min(id + 0) FROM schedapp_run
            WHERE job_id = t.job_id AND finished_at IS NULL AND trigger_id + 0 = t.id AND kind = 'scheduled'
        )"""
    return [(RunRow(*run), from_micros(since)) for since, *run in sql.query(statement, to_micros(before))]


def steps_awaiting_other_runs(before: datetime) -> list[AwaitingStep]:
    statement = f"""SELECT a.queued_at, a.waits_for, a.awaits, a.not_before IS NOT NULL,
            a.awaits IN (SELECT {AWAITED_KEY_SQL} FROM schedapp_run WHERE finished_at IS NULL), {RUN_COLUMNS}
        FROM schedapp_attempt a CROSS JOIN schedapp_run r
        WHERE a.awaits IS NOT NULL AND a.queued_at < ? AND r.id = a.run_id"""
    return [
        AwaitingStep(RunRow(*run), from_micros(since), waits_for, key, bool(has_timeout), bool(is_unfinished))
        for since, waits_for, key, has_timeout, is_unfinished, *run in sql.query(statement, to_micros(before))
    ]


def _oldest_of_each_trigger(since: str, condition: str, before: datetime, *parameters: object) -> Waiting:
    """`since` and `condition` are SQL about the run `r`, and `parameters` are theirs."""
    statement = f"""SELECT * FROM (
        SELECT row_number() OVER (PARTITION BY job_id, trigger_id, on_schedule ORDER BY since, id) AS rank, waits.*
        FROM (
            SELECT r.on_schedule, ({since}) AS since, {RUN_COLUMNS} FROM schedapp_run r
            WHERE {condition} AND r.finished_at IS NULL AND coalesce(r.unserved_since, r.scheduled_for) < ?
        ) waits WHERE since < ?
    ) ranked WHERE rank = 1"""
    rows = sql.query(statement, *parameters, to_micros(before), to_micros(before))
    return [(RunRow(*run), from_micros(began)) for _rank, _on_schedule, began, *run in rows]
