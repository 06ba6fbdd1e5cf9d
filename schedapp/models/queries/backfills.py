"""What a backfill needs to know about a range of up to 100,000 due times. Due times here are in seconds."""

import json
from collections import Counter

from schedapp.models import sql
from schedapp.models.enums import Reprocess
from schedapp.models.fields import SECOND, to_json

_NEVER_RAN = "started_at IS NULL AND state IN ('skipped', 'missed', 'cancelled')"
_CUT_SHORT = "backfill_id IS NOT NULL AND cancelling"  # It may not have stopped yet.
_RUNS_AGAIN: dict[Reprocess, str] = {
    "none": f"{_NEVER_RAN} OR {_CUT_SHORT}",
    "failed": f"{_NEVER_RAN} OR {_CUT_SHORT} OR state = 'failed'",
    "all": f"finished_at IS NOT NULL OR {_CUT_SHORT}",
}
_RUNS = "FROM schedapp_run WHERE trigger_id = ? AND on_schedule AND kind <> 'skip' AND scheduled_for BETWEEN ? AND ?"


def backfills_with_room() -> dict[int, int]:
    """Return the running backfills that can start a run or be finished, each with its number of unfinished runs."""
    unfinished = "SELECT count(*) FROM schedapp_run WHERE backfill_id = b.id AND state IN ('queued', 'running')"
    statement = f"""SELECT id, ({unfinished}) FROM schedapp_backfill b WHERE state = 'running'
        AND ({unfinished}) < CASE WHEN next_due_at IS NULL THEN 1 ELSE concurrency END"""
    return dict(sql.query(statement))


def remember_results(run_ids: list[int]) -> None:
    """Count these finished runs in their backfills' `former_runs`, before they are pruned or taken over."""
    # The `+ 0` keeps the planner from reading the index of every backfill's runs.
    statement = """SELECT backfill_id, state, count(*),
            (SELECT former_runs FROM schedapp_backfill WHERE id = backfill_id)
        FROM schedapp_run WHERE id IN ? AND backfill_id + 0 > 0 GROUP BY backfill_id, state"""
    counts: dict[int, Counter[str]] = {}
    for backfill_id, state, count, stored in sql.query(statement, run_ids) if run_ids else ():
        counts.setdefault(backfill_id, Counter(json.loads(stored)))[state] += count
    sql.update_rows("schedapp_backfill", [{"id": key, "former_runs": to_json(each)} for key, each in counts.items()])


def runs_by_due_time(trigger_id: int, first: int, last: int) -> dict[int, tuple[int, str]]:
    """Return each run's id and state."""
    rows = sql.query(f"SELECT scheduled_for / {SECOND}, id, state {_RUNS}", trigger_id, first * SECOND, last * SECOND)
    return {due: (run_id, state) for due, run_id, state in rows}


def due_times_with_runs(trigger_id: int, first: int, last: int, reprocess: Reprocess) -> tuple[list[int], list[int]]:
    """Return the due times whose runs `reprocess` runs again, and those whose runs it keeps."""
    # As two texts: a row for each run would take three times as long to fetch.
    joined = f"{'string_agg' if sql.is_postgres() else 'group_concat'}(CAST(scheduled_for / {SECOND} AS text), ',')"
    again = f"({_RUNS_AGAIN[reprocess]})"
    statement = f"SELECT {joined} FILTER (WHERE {again}), {joined} FILTER (WHERE NOT {again}) {_RUNS}"
    [(repeated, kept)] = sql.query(statement, trigger_id, first * SECOND, last * SECOND)
    return json.loads(f"[{repeated or ''}]"), json.loads(f"[{kept or ''}]")
