"""Reads the unfinished runs of jobs that hold runs back, for engine/execution/admission.py."""

from typing import NamedTuple

from schedapp.models import sql

_FIRST_HELD = 32  # How many of a long backlog are read at first.
# No joins: PostgreSQL takes the index of unfinished runs to be nearly empty, and would start by reading all of it.
_COLUMNS = """SELECT r.backfill_id IS NOT NULL, r.id, r.job_id, r.kind, r.trigger_id, r.scheduled_for, r.held,
        (SELECT max_active_runs FROM schedapp_job WHERE id = r.job_id), r.held = '' AND coalesce((
            SELECT min(CASE WHEN waits_for = 'past' THEN 1 ELSE 0 END) FROM schedapp_attempt
            WHERE run_id = r.id AND item = 0 AND finished_at IS NULL
        ), 0) = 1
    FROM schedapp_run r"""
_SELECT = f"{_COLUMNS} WHERE r.finished_at IS NULL"
_FIRST_IN_LINE = f"""{_COLUMNS} WHERE r.id IN (
    SELECT min(id + 0) FROM schedapp_run WHERE job_id IN ? AND held = 'overlap' AND finished_at IS NULL
    GROUP BY trigger_id + 0)"""


class UnfinishedRun(NamedTuple):
    """Sorts in order of admission: live runs before a backfill's, and otherwise the oldest first."""

    in_backfill: bool
    id: int
    job_id: int
    kind: str
    trigger_id: int | None
    scheduled_for: int
    held: str
    max_active_runs: int | None
    waits_for_past: bool  # It does nothing else.


def _load(statement: str, *parameters: object) -> list[UnfinishedRun]:
    return list(map(UnfinishedRun._make, sql.prepared(statement, *parameters)))


def jobs_with_held_runs(job_ids: list[int]) -> dict[int, int | None]:
    """Return those of the jobs that hold runs. With each that has a long backlog comes the last run to read first."""
    statement = f"""SELECT j.id, (
            SELECT id FROM schedapp_run WHERE job_id = j.id AND finished_at IS NULL AND held = 'limit'
            ORDER BY id LIMIT 1 OFFSET {_FIRST_HELD - 1}
        ) FROM schedapp_job j
        WHERE j.id IN ? AND (SELECT 1 FROM schedapp_run WHERE job_id = j.id AND held > '' AND held < 'time' LIMIT 1)
            IS NOT NULL"""
    return dict(sql.prepared(statement, job_ids)) if job_ids else {}


def unfinished_runs(job_ids: list[int]) -> list[UnfinishedRun]:
    """Of the runs that `overlap` holds, only each trigger's first is returned: events can queue in thousands."""
    statement = f"""{_SELECT} AND r.job_id IN ? AND r.held < 'overlap'
        UNION ALL {_FIRST_IN_LINE}"""
    return _load(statement, job_ids, job_ids) if job_ids else []


def unfinished_runs_up_to(job_id: int, last_run_id: int) -> list[UnfinishedRun]:
    """Return the job's unfinished runs, less those after the given one that `max_active_runs` holds."""
    statement = f"""{_SELECT} AND r.job_id = ? AND r.held = ''
        UNION ALL {_FIRST_IN_LINE}
        UNION ALL {_SELECT} AND r.job_id = ? AND r.held = 'limit' AND r.id <= ?"""
    return _load(statement, job_id, [job_id], job_id, last_run_id)


def admitted_runs(job_id: int) -> list[UnfinishedRun]:
    return _load(f"{_SELECT} AND r.job_id = ? AND r.held = ''", job_id)


def mark_admitted(run_ids: list[int]) -> None:
    sql.query("UPDATE schedapp_run SET held = '' WHERE id IN ?", run_ids)
