"""Makes runs, whatever started them."""

from dataclasses import dataclass

from schedapp.engine.execution.admission import admit_held_runs
from schedapp.engine.execution.enqueue import FinishedStep, NewAttempt, enqueue
from schedapp.engine.execution.preconditions import check_timing
from schedapp.models import sql
from schedapp.models.rows import RunRow

_COLUMNS = (
    *("id", "job_id", "trigger_id", "revision_id", "backfill_id", "kind", "on_schedule", "state", "scheduled_for"),
    *("interval_start", "interval_end", "queued_at", "expires_at", "held", "created_by", "labels", "settings"),
)


@dataclass(slots=True)
class NewRun:
    row: RunRow  # Its id is filled in here.
    labels: str
    held: str
    not_before: int
    created_by: str = ""


def create_runs(runs: list[NewRun], now: int) -> list[FinishedStep]:
    """Insert the runs and their first attempts. Returns the steps that ended without running, for `propagate`."""
    if not runs:
        return []
    rows = []
    for key, new in zip(sql.reserve_ids("schedapp_run", len(runs)), runs, strict=True):
        run = new.row
        run.id = key
        if run.expires_at is not None:
            run.expires_at += _wait_for_window(run, new.not_before)
        rows.append(
            (
                *(key, run.job_id, run.trigger_id, run.revision_id, run.backfill_id, run.kind),
                *(run.kind != "manual" or None, "queued", run.scheduled_for, run.interval_start, run.scheduled_for),
                *(now, run.expires_at, new.held, new.created_by, new.labels, run.settings_text),
            )
        )
    sql.insert("schedapp_run", _COLUMNS, rows)
    first_steps = [
        NewAttempt(new.row, step, new.not_before) for new in runs if not new.held for step in new.row.plan.roots
    ]
    return enqueue(first_steps, now) + admit_held_runs([new.row.job_id for new in runs if new.held], now)


def _wait_for_window(run: RunRow, starts: int) -> int:
    """How long until any first step may start. A run is not late for keeping to its window."""
    standings = [check_timing(run, step, starts, "start", starts) for step in run.plan.roots]
    return min((standing.not_before for standing in standings if standing.not_before), default=starts) - starts
