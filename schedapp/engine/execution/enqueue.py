"""Gives a step its attempt, and moves attempts that are not running."""

from dataclasses import dataclass
from typing import NamedTuple

from schedapp.engine.execution.preconditions import Transition, check_preconditions
from schedapp.engine.wakeups import wake
from schedapp.models import sql
from schedapp.models.attempt import lane
from schedapp.models.rows import AttemptRow, RunRow
from schedapp.spec.step import StepSpec

# Ranks, lowest first: live before backfill, then by priority, then fresh work before a sensor's next check.
BACKFILL_RANK = 10_000_000
RECHECK_RANK = 1

_COLUMNS = ("run_id", "revision_id", "step", "number", "retries_used", "lane", "rank", "queued_at", *Transition._fields)


class FinishedStep(NamedTuple):
    """A step that is over, retries and all."""

    run: RunRow
    step: str
    state: str
    reason: str


@dataclass(slots=True)
class NewAttempt:
    run: RunRow
    step: StepSpec
    earliest: int
    number: int = 1
    standing: Transition | None = None  # Set to bypass the gates.
    retry_of: AttemptRow | None = None
    retries_used: int = 0


def is_interruptible(run: RunRow, step: StepSpec) -> bool:
    return bool(run.settings.get("interruptible", step.interruptible))


def enqueue(placements: list[NewAttempt], now: int) -> list[FinishedStep]:
    """Insert an attempt for each. Returns those that ended on the spot."""
    rows, standings = [], []
    for new in placements:
        run, step, retry = new.run, new.step, new.retry_of
        # A cleared step is run again for real, whatever is cached.
        standing = new.standing or check_preconditions(
            run, step, new.earliest, "retry" if retry else "start", now, waived=bool(retry), fresh=new.number > 1
        )
        standing = _keeping_failure(standing) if new.retries_used else standing
        its_lane = lane(run.settings.get("queue", step.queue), step.pool, is_interruptible(run, step))
        rank = (BACKFILL_RANK if run.backfill_id else 0) - 2 * step.priority
        revision_id = retry.revision_id if retry else run.revision_id
        rows.append((run.id, revision_id, step.name, new.number, new.retries_used, its_lane, rank, now, *standing))
        standings.append((run, step.name, standing))
    sql.insert("schedapp_attempt", _COLUMNS, rows)
    return _wake_and_collect_finished(standings)


def change_states(moves: list[tuple[AttemptRow, Transition]]) -> list[FinishedStep]:
    """Change where waiting or queued attempts stand. Returns those that ended."""
    moves = [(old, _keeping_failure(new) if old.retries_used else new) for old, new in moves]
    timing = Transition._fields.index("cache_key")
    sql.update("schedapp_attempt", Transition._fields[:timing], [(*new[:timing], old.id) for old, new in moves])
    cached = [(*new[timing:], old.id) for old, new in moves if any(new[timing:])]
    sql.update("schedapp_attempt", Transition._fields[timing:], cached)
    return _wake_and_collect_finished([(attempt.run, attempt.step_name, standing) for attempt, standing in moves])


def _keeping_failure(retry: Transition) -> Transition:
    """A retry that its window skips leaves the step failed, or nobody would hear that it had failed."""
    if retry.state != "skipped":
        return retry
    return retry._replace(state="failed", reason=f"It failed, and could not be tried again. {retry.reason}")


def _wake_and_collect_finished(standings: list[tuple[RunRow, str, Transition]]) -> list[FinishedStep]:
    states = {standing.state for _, _, standing in standings}
    if "queued" in states:
        wake("worker")
    if "waiting" in states:
        wake("scheduler")
    return [
        FinishedStep(run, step, new.state, new.reason) for run, step, new in standings if new.finished_at is not None
    ]
