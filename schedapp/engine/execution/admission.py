"""Lets held runs go when `overlap` and `max_active_runs` allow.

A run that does nothing but wait on `depends_on_past` lends its place to runs for earlier due times. Otherwise the run
that it waits for could never start.
"""

from collections import defaultdict
from typing import NamedTuple

from schedapp.engine.execution.enqueue import FinishedStep, enqueue
from schedapp.engine.execution.next_steps import ready_steps
from schedapp.models import sql
from schedapp.models.rows import RunRow, load_runs

_HEAD = 32
# No joins: PostgreSQL takes the index of unfinished runs to be nearly empty, and would start by reading all of it.
_SELECT = """SELECT r.job_id, r.backfill_id IS NOT NULL, r.id, r.kind, r.trigger_id, r.scheduled_for, r.held,
        (SELECT max_active_runs FROM schedapp_job WHERE id = r.job_id), r.held = '' AND coalesce((
            SELECT min(CASE WHEN waits_for = 'past' THEN 1 ELSE 0 END) FROM schedapp_attempt
            WHERE run_id = r.id AND finished_at IS NULL
        ), 0) = 1
    FROM schedapp_run r WHERE r.finished_at IS NULL"""
_WHOLE_LINES = f"{_SELECT} AND r.job_id IN ?"
_HEAD_OF_LINE = f"""{_SELECT} AND r.job_id = ? AND r.held = ''
    UNION ALL {_SELECT} AND r.job_id = ? AND r.held = 'overlap'
    UNION ALL {_SELECT} AND r.job_id = ? AND r.held = 'limit' AND r.id <= ?"""
_ENDS_OF_HEADS = f"""SELECT j.id, (
        SELECT id FROM schedapp_run WHERE job_id = j.id AND finished_at IS NULL AND held = 'limit'
        ORDER BY id LIMIT 1 OFFSET {_HEAD - 1}
    ) FROM schedapp_job j
    WHERE j.id IN ? AND (SELECT 1 FROM schedapp_run WHERE job_id = j.id AND held > '' LIMIT 1) IS NOT NULL"""


class _Unfinished(NamedTuple):
    """Sorts in order of admission: live runs before a backfill's, and otherwise the oldest first."""

    in_backfill: bool
    id: int
    kind: str
    trigger_id: int | None
    scheduled_for: int
    held: str
    limit: int | None
    waits_for_past: bool


def admit_held_runs(job_ids: list[int], now: int) -> list[FinishedStep]:
    ended = []
    while admitted := [key for runs in _unfinished(job_ids).values() for key in _admit(runs)]:
        sql.query("UPDATE schedapp_run SET held = '' WHERE id IN ?", admitted)
        runs = load_runs("r.id IN ?", admitted)
        ended += enqueue([step for run in runs for step in ready_steps(run, run.plan.steps, now)], now)
        job_ids = [run.job_id for run in runs if any(step.depends_on_past for step in run.plan.roots)]
    return ended


def has_active_slot(run: RunRow) -> bool:
    """Whether a run that waited for the past has its place back."""
    admitted = _load(f"{_WHOLE_LINES} AND r.held = ''", [run.job_id])[run.job_id]
    working = [other for other in admitted if not other.waits_for_past]
    return any(other.id == run.id for other in working) or not working or len(working) < (working[0].limit or 2**31)


def _unfinished(job_ids: list[int]) -> dict[int, list[_Unfinished]]:
    """For jobs that hold runs back. Of a long line only the head, where that is enough to fill the free places."""
    by_job, whole = {}, []
    for job_id, last in sql.prepared(_ENDS_OF_HEADS, job_ids) if job_ids else ():
        if last and _head_is_enough(runs := _load(_HEAD_OF_LINE, *[job_id] * 3, last)[job_id]):
            by_job[job_id] = runs
        else:
            whole.append(job_id)
    return by_job | _load(_WHOLE_LINES, whole) if whole else by_job


def _load(statement: str, *parameters: object) -> dict[int, list[_Unfinished]]:
    by_job = defaultdict(list)
    for job_id, *run in sql.prepared(statement, *parameters):
        by_job[job_id].append(_Unfinished(*run))
    return by_job


def _head_is_enough(runs: list[_Unfinished]) -> bool:
    head, limit = [run for run in runs if run.held == "limit"], runs[0].limit
    placed = sum(not run.held for run in runs) + sum(not run.in_backfill for run in head)
    return limit is not None and placed >= limit and not any(run.waits_for_past for run in runs)


def _admit(runs: list[_Unfinished]) -> list[int]:
    active, lenders = sum(not run.held for run in runs), [run.scheduled_for for run in runs if run.waits_for_past]
    admitted, triggers_ahead = [], set()
    for run in sorted(runs):
        is_its_turn = run.held and not (run.held == "overlap" and run.trigger_id in triggers_ahead)
        if is_its_turn and (run.limit is None or active - sum(due > run.scheduled_for for due in lenders) < run.limit):
            admitted.append(run.id)
            active += 1
        if run.kind == "scheduled" and not run.in_backfill:
            triggers_ahead.add(run.trigger_id)
    return admitted
