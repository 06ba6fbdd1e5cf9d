"""Loads attempts with their runs, and reads what a run's steps have done so far."""

from typing import Any

from django.db.models import QuerySet

from schedapp.models import sql
from schedapp.models.queries.runs import RUN_COLUMNS
from schedapp.models.rows import AttemptRow, RunRow
from schedapp.models.work import AttemptBrief

# An item has its fan-out's settings, since the run's may hold the whole list.
_SETTINGS = """CASE WHEN a.item = 0 THEN r.settings
    ELSE coalesce((SELECT settings FROM schedapp_fanout WHERE run_id = r.id AND step = a.step), r.settings) END"""
_RUN = RUN_COLUMNS.replace("r.settings", _SETTINGS)
# CROSS JOIN keeps SQLite from starting at the runs.
_SELECT = f"""SELECT {_RUN}, a.id, a.step, a.number, a.retries_used, a.state, a.waits_for, a.rank, a.closes_at,
        a.token, a.stop, a.started_at, a.checks, a.handle, a.not_before, a.revision_id,
        (SELECT plan_digest FROM schedapp_revision WHERE id = a.revision_id), j.name, CAST(j.uuid AS text), r.labels,
        a.item, a.item_value
    FROM schedapp_attempt a CROSS JOIN schedapp_run r CROSS JOIN schedapp_job j
    WHERE r.id = a.run_id AND j.id = r.job_id AND """
# Over an attempt `a`. A failed task leaves its error as its output, whereas a failed fan-out has its other items'.
HAS_OUTPUT = """(a.state <> 'failed'
    OR a.id = (SELECT attempt_id FROM schedapp_fanout WHERE run_id = a.run_id AND step = a.step))"""
_RUN_WIDTH = len(RunRow.__match_args__)


def _load(condition: str, *parameters: object) -> list[AttemptRow]:
    rows = sql.prepared(_SELECT + condition, *parameters)
    return [AttemptRow(RunRow(*row[:_RUN_WIDTH]), *row[_RUN_WIDTH:]) for row in rows]


def load_attempts(attempt_ids: list[int]) -> list[AttemptRow]:
    return _load("a.id IN ?", attempt_ids) if attempt_ids else []


def load_matching(attempts: QuerySet[Any]) -> list[AttemptRow]:
    """Load the attempts that the ORM finds. This takes a second query, so it is not for the hot path."""
    return load_attempts(list(attempts.values_list("id", flat=True)))


def load_queued(lane: str, now: int, limit: int) -> list[AttemptRow]:
    """Return the lane's first attempts, in the order of claiming."""
    condition = "a.state = 'queued' AND a.lane = ? AND a.not_before <= ? ORDER BY a.rank, a.closes_at, a.id LIMIT ?"
    return _load(condition, lane, now, limit)


def load_awaiting(awaited_keys: list[str]) -> list[AttemptRow]:
    return _load("a.awaits IN ?", awaited_keys)


def load_waiting_for_past(job_ids: list[int]) -> list[AttemptRow]:
    """Return the attempts that wait on `depends_on_past`, in those of these jobs that have `max_active_runs`."""
    limited = sql.prepared("SELECT id FROM schedapp_job WHERE id IN ? AND max_active_runs IS NOT NULL", job_ids)
    condition = """a.waits_for = 'past' AND a.item = 0 AND a.run_id IN (
        SELECT id FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL AND held = '')"""
    return _load(condition, [job_id for (job_id,) in limited]) if limited else []


def load_awaiting_report(job_id: int) -> list[AttemptRow]:
    """Return an external job's unfinished attempts, the latest to start or to be due last."""
    condition = """a.waits_for = 'report' AND a.run_id IN (
        SELECT id FROM schedapp_run WHERE job_id = ? AND finished_at IS NULL AND held = '')"""
    return sorted(_load(condition, job_id), key=lambda each: (each.started_at or each.run.scheduled_for, each.id))


def load_latest_started(job_id: int) -> list[AttemptRow]:
    condition = """a.current AND a.item = 0 AND a.run_id = (SELECT id FROM schedapp_run
        WHERE job_id = ? AND started_at IS NOT NULL ORDER BY scheduled_for DESC LIMIT 1)"""
    return _load(condition, job_id)


def load_of_due_time(trigger_id: int, due: int) -> AttemptRow | None:
    condition = """a.current AND a.item = 0 AND a.run_id = (
        SELECT id FROM schedapp_run WHERE trigger_id = ? AND scheduled_for = ? AND on_schedule)"""
    return next(iter(_load(condition, trigger_id, due)), None)


def load_of_run(run_id: int) -> AttemptRow:
    """For a run that has only one."""
    return _load("a.run_id = ?", run_id)[0]


def step_history(run_id: int, steps: list[str]) -> list[tuple[str, int, bool, str]]:
    """Return the step, number, `current` flag and state of every attempt at these steps."""
    statement = "SELECT step, number, current, state FROM schedapp_attempt WHERE run_id = ? AND item = 0 AND step IN ?"
    return sql.query(statement, run_id, steps)


def attempts_so_far(run_id: int, step: str, item: int = 0) -> list[list[Any]]:
    """Return the fields of `runner.in_step.django_task.Try` for each attempt at a step, in order."""
    statement = """SELECT worker, started_at, state, reason, CASE WHEN state = 'failed' THEN output END
        FROM schedapp_attempt WHERE run_id = ? AND item = ? AND step = ? ORDER BY number"""
    return [list(row) for row in sql.query(statement, run_id, item, step)]


def has_unfinished_attempts(run_id: int) -> bool:
    statement = "SELECT 1 FROM schedapp_attempt WHERE run_id = ? AND item = 0 AND finished_at IS NULL LIMIT 1"
    return bool(sql.query(statement, run_id))


def attempt_briefs(run_ids: list[int]) -> dict[int, list[AttemptBrief]]:
    """Return every attempt of each run's steps, in the order in which they finished."""
    statement = """SELECT run_id, step, number, retries_used, current, state, reason, started_at,
            CASE WHEN state = 'lost' AND lease_until < finished_at THEN lease_until ELSE finished_at END
        FROM schedapp_attempt a WHERE run_id IN ? AND item = 0 ORDER BY a.finished_at, id"""
    found: dict[int, list[AttemptBrief]] = {run_id: [] for run_id in run_ids}
    for run_id, *columns in sql.query(statement, run_ids) if run_ids else ():
        found[run_id].append(AttemptBrief(*columns))
    return found


def step_outputs(run_id: int, steps: list[str]) -> dict[str, tuple[str | None, str | None]]:
    """Return each step's output as JSON text, and its sealed output."""
    statement = f"""SELECT step, output, sealed_output FROM schedapp_attempt a
        WHERE run_id = ? AND item = 0 AND step IN ? AND current AND {HAS_OUTPUT}"""
    rows = sql.query(statement, run_id, steps) if steps else []
    return dict.fromkeys(steps, (None, None)) | {step: (output, sealed) for step, output, sealed in rows}


def cached_output(cache_key: str, since: int) -> tuple[int, str | None, str | None] | None:
    """Return the latest run, output and sealed output for this key. Only attempts that really ran hold a key."""
    statement = """SELECT run_id, output, sealed_output FROM schedapp_attempt
        WHERE cache_key = ? AND finished_at >= ? AND state = 'succeeded' ORDER BY finished_at DESC LIMIT 1"""
    return next(iter(sql.query(statement, cache_key, since)), None)
