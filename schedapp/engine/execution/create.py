"""Creates runs. Scheduled, manual and backfill runs all start here."""

from dataclasses import dataclass

from schedapp.engine.execution.admission import admit_held_runs
from schedapp.engine.execution.enqueue import NewAttempt, enqueue
from schedapp.engine.execution.preconditions import check_timing
from schedapp.engine.execution.propagate import propagate
from schedapp.models import sql
from schedapp.models.enums import HeldBy, RunKind, RunState
from schedapp.models.rows import RunRow


@dataclass(slots=True, kw_only=True)
class RunRequest:
    """A run to create. Times and durations are in microseconds."""

    kind: RunKind
    job_id: int
    trigger_id: int | None = None
    backfill_id: int | None = None
    revision_id: int
    plan_digest: str
    max_active_runs: int | None  # The job's.
    scheduled_for: int
    interval_start: int
    not_before: int  # For a scheduled run, its due time plus jitter.
    max_late: int | None = None
    waits_for_overlap: bool = False  # Its trigger's earlier runs must end first.
    labels: str  # JSON.
    settings: str  # JSON, as in `Run.settings`.
    created_by: str = ""


def create_runs(requests: list[RunRequest], now: int) -> list[int]:
    """Insert the runs, enqueue the first steps of those that nothing holds back, and return the runs' ids."""
    if not requests:
        return []
    run_ids = list(sql.reserve_ids("schedapp_run", len(requests)))
    rows: list[sql.Row] = []
    first_steps, jobs_with_held_runs = [], []
    for run_id, request in zip(run_ids, requests, strict=True):
        run, held = _as_run(run_id, request), _held_by(request)
        if request.max_late is not None:
            run.expires_at = _earliest_start(run, request.not_before) + request.max_late
        if held:
            jobs_with_held_runs.append(run.job_id)
        else:
            first_steps += [NewAttempt(run, step, request.not_before) for step in run.plan.roots]
        rows.append(
            {
                "id": run.id,
                "job_id": run.job_id,
                "trigger_id": run.trigger_id,
                "revision_id": run.revision_id,
                "backfill_id": run.backfill_id,
                "kind": run.kind,
                "on_schedule": None if run.kind == RunKind.MANUAL else True,
                "state": RunState.QUEUED,
                "scheduled_for": run.scheduled_for,
                "interval_start": run.interval_start,
                "interval_end": run.scheduled_for,
                "queued_at": now,
                "expires_at": run.expires_at,
                "held": held or "",
                "created_by": request.created_by,
                "labels": request.labels,
                "settings": request.settings,
            }
        )
    sql.insert_rows("schedapp_run", rows)
    propagate(enqueue(first_steps, now) + admit_held_runs(jobs_with_held_runs, now), now)
    return run_ids


def _as_run(run_id: int, request: RunRequest) -> RunRow:
    return RunRow(
        id=run_id,
        job_id=request.job_id,
        trigger_id=request.trigger_id,
        backfill_id=request.backfill_id,
        kind=request.kind,
        scheduled_for=request.scheduled_for,
        interval_start=request.interval_start,
        started_at=None,
        expires_at=None,
        cancelling=False,
        settings_text=request.settings,
        revision_id=request.revision_id,
        plan_digest=request.plan_digest,
    )


def _held_by(request: RunRequest) -> HeldBy | None:
    """Every run of a job with a limit starts held, so that `admit_held_runs` alone counts against the limit."""
    if request.waits_for_overlap:
        return HeldBy.OVERLAP
    return HeldBy.LIMIT if request.max_active_runs else None


def _earliest_start(run: RunRow, not_before: int) -> int:
    """Return when any first step may start. A run is not late for keeping to its window."""
    timings = [check_timing(run, step, not_before, not_before) for step in run.plan.roots]
    return min((timing.not_before for timing in timings if timing.not_before), default=not_before)
