"""Creates runs. Every kind of run starts here."""

from dataclasses import dataclass
from operator import attrgetter

from schedapp.engine.execution.admission import admit_held_runs
from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, enqueue
from schedapp.engine.execution.preconditions import check_timing
from schedapp.models import sql
from schedapp.models.enums import ON_REQUEST, HeldBy, RunState
from schedapp.models.rows import RunRow

_COPIED_COLUMNS = (
    "id", "job_id", "trigger_id", "revision_id", "backfill_id", "kind",
    "scheduled_for", "interval_start", "expires_at", "held", "created_by", "labels", "key",
)  # fmt: skip


@dataclass(slots=True, kw_only=True)
class NewRun(RunRow):
    """A run to create. Times and durations are in microseconds."""

    max_active_runs: int | None  # The job's.
    not_before: int  # For a scheduled run, its due time plus jitter.
    labels: str  # JSON.
    max_late: int | None = None
    held: str = ""  # `HeldBy.OVERLAP` if its trigger's earlier runs must end first, or `HeldBy.TIME`.
    key: str | None = None
    created_by: str = ""
    id: int = 0
    backfill_id: int | None = None
    started_at: int | None = None
    expires_at: int | None = None
    cancelling: bool = False


def insert_runs(runs: list[NewRun], now: int) -> list[FinishedStep]:
    """Give the runs their ids, insert them, and enqueue the first steps of those that nothing holds back.

    Return the steps that ended at once, for the caller to propagate as `create_runs` does.
    """
    if not runs:
        return []
    for run, run_id in zip(runs, sql.reserve_ids("schedapp_run", len(runs)), strict=True):
        run.id = run_id
        if run.max_active_runs and not run.held:  # So that `admit_held_runs` alone counts against the limit.
            run.held = HeldBy.LIMIT
        if run.max_late is not None:
            run.expires_at = _earliest_start(run, run.not_before) + run.max_late
    columns: sql.Columns = {name: list(map(attrgetter(name), runs)) for name in _COPIED_COLUMNS}
    columns |= {
        "on_schedule": [None if run.kind in ON_REQUEST else True for run in runs],
        "state": [RunState.QUEUED] * len(runs),
        "interval_end": columns["scheduled_for"],
        "queued_at": [now] * len(runs),
        "settings": [run.settings_text for run in runs],
    }
    sql.insert_columns("schedapp_run", columns)
    first_steps = [NewAttempt(run, step, run.not_before) for run in runs if not run.held for step in run.plan.roots]
    in_line = [run.job_id for run in runs if run.held and run.held != HeldBy.TIME]
    return enqueue(first_steps, now) + admit_held_runs(in_line, now)


def _earliest_start(run: RunRow, not_before: int) -> int:
    """Return when any first step may start. A run is not late for keeping to its window."""
    timings = [check_timing(run, step, not_before, not_before) for step in run.plan.roots]
    return min((timing.not_before for timing in timings if timing.not_before), default=not_before)
