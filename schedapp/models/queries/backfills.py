"""What a backfill needs to know about a range of up to 100,000 due times. Due times here are in seconds."""

import json

from schedapp.models import sql
from schedapp.models.fields import SECOND

_NEVER_RAN = "started_at IS NULL AND state IN ('skipped', 'missed', 'cancelled')"
_RUNS_AGAIN = {"none": _NEVER_RAN, "failed": f"{_NEVER_RAN} OR state = 'failed'", "all": "finished_at IS NOT NULL"}
_RUNS = "FROM schedapp_run WHERE trigger_id = ? AND on_schedule AND kind <> 'skip' AND scheduled_for BETWEEN ? AND ?"


def backfills_with_room() -> dict[int, int]:
    """Return the running backfills that can start a run or be finished, each with its number of unfinished runs."""
    unfinished = "SELECT count(*) FROM schedapp_run WHERE backfill_id = b.id AND state IN ('queued', 'running')"
    statement = f"""SELECT id, ({unfinished}) FROM schedapp_backfill b WHERE state = 'running'
        AND ({unfinished}) < CASE WHEN next_due_at IS NULL THEN 1 ELSE concurrency END"""
    return dict(sql.query(statement))


def runs_by_due_time(trigger_id: int, first: int, last: int) -> dict[int, tuple[int, str]]:
    """Return each run's id and state."""
    rows = sql.query(f"SELECT scheduled_for / {SECOND}, id, state {_RUNS}", trigger_id, first * SECOND, last * SECOND)
    return {due: (run_id, state) for due, run_id, state in rows}


def due_times_with_runs(trigger_id: int, first: int, last: int, reprocess: str) -> tuple[list[int], list[int]]:
    """Return the due times whose runs `reprocess` runs again, and those whose runs it keeps."""
    # As two texts: a row for each run would take three times as long to fetch.
    joined = f"{'string_agg' if sql.is_postgres() else 'group_concat'}(CAST(scheduled_for / {SECOND} AS text), ',')"
    again = f"({_RUNS_AGAIN[reprocess]})"
    statement = f"SELECT {joined} FILTER (WHERE {again}), {joined} FILTER (WHERE NOT {again}) {_RUNS}"
    [(repeated, kept)] = sql.query(statement, trigger_id, first * SECOND, last * SECOND)
    return json.loads(f"[{repeated or ''}]"), json.loads(f"[{kept or ''}]")
