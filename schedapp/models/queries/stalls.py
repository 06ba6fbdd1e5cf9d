"""Unfinished runs that have been waiting since before a given time. reports/health/stalls/late.py judges them.

The alerts ask every few seconds, so each statement is worded to keep both planners on the indexes of unfinished work.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from schedapp.models import sql
from schedapp.models.dependencies import AWAITED_KEY_SQL
from schedapp.models.fields import from_micros, to_micros


class WaitingRun(NamedTuple):
    run_id: int
    job_id: int
    trigger_id: int | None
    labels: dict[str, str]
    on_schedule: bool
    scheduled_for: datetime
    has_started: bool
    revision_id: int
    plan_digest: str
    since: datetime


class AwaitingStep(NamedTuple):
    run: WaitingRun
    waits_for: str
    awaited_key: str
    has_timeout: bool
    is_awaited_run_unfinished: bool


# A `WaitingRun`, all but `since`.
_RUN = """r.id, r.job_id, r.trigger_id, r.labels, r.on_schedule, r.scheduled_for,
    r.started_at IS NOT NULL AS has_started, r.revision_id,
    (SELECT plan_digest FROM schedapp_revision WHERE id = r.revision_id) AS plan_digest"""
_OVERDUE = "r.finished_at IS NULL AND coalesce(r.unserved_since, r.scheduled_for) < ?"
# The `|| ''` keeps PostgreSQL from reading the whole queue's index for each run.
_QUEUED_SINCE = """SELECT min(
        CASE WHEN a.number = 1 AND r.started_at IS NULL THEN coalesce(r.unserved_since, a.not_before)
        ELSE a.not_before END
    ) FROM schedapp_attempt a WHERE a.run_id = r.id AND a.state || '' = 'queued'"""


def queued_in_lanes(lanes: list[str], before: datetime) -> list[WaitingRun]:
    statement = f"SELECT {_RUN}, ({_QUEUED_SINCE} AND a.lane IN ?) AS since FROM schedapp_run r WHERE {_OVERDUE}"
    return _oldest_of_each_trigger(statement, [lanes, to_micros(before)], before)


def queued_without_progress(before: datetime, now: datetime) -> list[WaitingRun]:
    """Leave out backfills, which give way by design, and runs of which another step is running or has just ended."""
    statement = f"""SELECT {_RUN}, ({_QUEUED_SINCE}) AS since FROM schedapp_run r
        WHERE {_OVERDUE} AND r.backfill_id IS NULL AND (r.started_at IS NULL OR (
            SELECT max(CASE WHEN token IS NOT NULL AND checks = 0 THEN ? ELSE coalesce(finished_at, 0) END)
            FROM schedapp_attempt WHERE run_id = r.id
        ) < ?)"""
    return _oldest_of_each_trigger(statement, [to_micros(before), to_micros(now), to_micros(before)], before)


def held_runs(before: datetime) -> list[WaitingRun]:
    """Leave out held runs that have attempts: those were cleared, long after their due time and on purpose."""
    statement = f"""SELECT {_RUN}, coalesce(r.unserved_since, r.scheduled_for + coalesce(
            (SELECT jitter FROM schedapp_trigger WHERE id = r.trigger_id AND r.on_schedule), 0
        )) AS since FROM schedapp_run r
        WHERE {_OVERDUE} AND r.held > '' AND r.backfill_id IS NULL
            AND (SELECT 1 FROM schedapp_attempt WHERE run_id = r.id LIMIT 1) IS NULL"""
    return _oldest_of_each_trigger(statement, [to_micros(before)], before)


def runs_blocking_catch_up(before: datetime) -> list[WaitingRun]:
    """Return the runs behind which `missed: all` keeps a due time. `since` is when that should have fired."""
    # Each `+ 0` keeps the planner out of the trigger's history.
    statement = f"""SELECT {_RUN}, t.next_fire_at FROM schedapp_trigger t CROSS JOIN schedapp_run r
        WHERE t.catching_up AND t.next_fire_at < ? AND r.id = (
            SELECT min(id + 0) FROM schedapp_run
            WHERE job_id = t.job_id AND finished_at IS NULL AND trigger_id + 0 = t.id AND kind = 'scheduled'
        )"""
    return [_waiting_run(row) for row in sql.query(statement, to_micros(before))]


def steps_awaiting_other_runs(before: datetime) -> list[AwaitingStep]:
    statement = f"""SELECT a.waits_for, a.awaits, a.not_before IS NOT NULL,
            a.awaits IN (SELECT {AWAITED_KEY_SQL} FROM schedapp_run WHERE finished_at IS NULL), {_RUN}, a.queued_at
        FROM schedapp_attempt a CROSS JOIN schedapp_run r
        WHERE a.awaits IS NOT NULL AND a.queued_at < ? AND r.id = a.run_id"""
    return [
        AwaitingStep(_waiting_run(run), waits_for, key, bool(has_timeout), bool(is_unfinished))
        for waits_for, key, has_timeout, is_unfinished, *run in sql.query(statement, to_micros(before))
    ]


def _oldest_of_each_trigger(waits: str, parameters: list[object], before: datetime) -> list[WaitingRun]:
    statement = f"""SELECT * FROM (
        SELECT row_number() OVER (PARTITION BY job_id, trigger_id, on_schedule ORDER BY since, id) AS rank,
            waits.* FROM ({waits}) waits WHERE since < ?
    ) ranked WHERE rank = 1"""
    return [_waiting_run(row[1:]) for row in sql.query(statement, *parameters, to_micros(before))]


def _waiting_run(row: Sequence[Any]) -> WaitingRun:
    run_id, job_id, trigger_id, labels, on_schedule, scheduled_for, has_started, revision_id, plan_digest, since = row
    return WaitingRun(
        run_id=run_id,
        job_id=job_id,
        trigger_id=trigger_id,
        labels=json.loads(labels),
        on_schedule=bool(on_schedule),
        scheduled_for=from_micros(scheduled_for),
        has_started=bool(has_started),
        revision_id=revision_id,
        plan_digest=plan_digest,
        since=from_micros(since),
    )
