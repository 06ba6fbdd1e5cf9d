"""Gives a step its attempt, and changes the states of attempts that are not running."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from schedapp.engine.execution.preconditions import Transition, check_preconditions
from schedapp.engine.wakeups import wake
from schedapp.models import sql
from schedapp.models.attempt import lane
from schedapp.models.enums import AttemptState, ProcessRole, WaitsFor
from schedapp.models.fields import SECOND
from schedapp.models.rows import NO_ITEM, AttemptRow, Item, RunRow
from schedapp.models.work import Work
from schedapp.spec.step import StepSpec

# Ranks, lowest first: live before backfill, then by priority, then other work before a sensor's next check or an item.
BACKFILL_RANK = 10_000_000
RECHECK_RANK = 1

_CACHE_COLUMNS = ("cache_key", "cached_from_run_id", "output", "sealed_output")


class FinishedStep(NamedTuple):
    """A step, or one of its items, that has ended, with no retry to come."""

    run: RunRow
    step: str
    state: str
    reason: str
    work: Work | None = None  # The step's, if that is known without reading its attempts.
    item: int = 0


@dataclass(slots=True)
class NewAttempt:
    run: RunRow
    step: StepSpec
    earliest: int
    number: int = 1
    transition: Transition | None = None  # If this is set, the preconditions are not checked.
    retry_of: AttemptRow | None = None
    retries_used: int = 0
    item: Item = NO_ITEM


def enqueue(attempts: list[NewAttempt], now: int) -> list[FinishedStep]:
    """Insert the attempts, each queued, waiting or finished as its preconditions say. Return those that finished."""
    if not attempts:
        return []
    transitions = [_first_transition(new, now) for new in attempts]
    columns: sql.Columns = {
        "run_id": [new.run.id for new in attempts],
        "revision_id": [(new.retry_of or new.run).revision_id for new in attempts],
        "step": [new.step.name for new in attempts],
        "number": [new.number for new in attempts],
        "retries_used": [new.retries_used for new in attempts],
        "lane": [lane_of(new.step, new.run, new.item) for new in attempts],
        "rank": [_rank_of(new.step, new.run) for new in attempts],
        "queued_at": [now] * len(attempts),
        **dict(zip(Transition._fields, zip(*transitions, strict=True), strict=True)),
    }
    if any(new.item.place for new in attempts):
        columns["item"], columns["item_value"] = zip(*(new.item for new in attempts), strict=True)
        # Or a long list would keep every other job waiting.
        columns["rank"] = [_rank_of(new.step, new.run) | RECHECK_RANK * bool(new.item.place) for new in attempts]
    sql.insert_columns("schedapp_attempt", columns)
    _start_run_timeouts(attempts, now)
    changes = [(a.run, a.step.name, a.item.place, new) for a, new in zip(attempts, transitions, strict=True)]
    return _wake_and_collect_finished(changes)


def _start_run_timeouts(attempts: list[NewAttempt], now: int) -> None:
    """A `run_timeout` counts from the run's first attempt, or the first since it last ended."""
    limits = {
        new.run.id: max(new.earliest, now) + round(seconds * SECOND)
        for new in attempts
        if (seconds := new.run.plan.run_timeout) and new.transition is None
    }
    if limits:
        unset = sql.query("SELECT id FROM schedapp_run WHERE id IN ? AND times_out_at IS NULL", list(limits))
        sql.update_rows("schedapp_run", [{"id": key, "times_out_at": limits[key]} for (key,) in unset])


def _first_transition(new: NewAttempt, now: int) -> Transition:
    transition = new.transition or check_preconditions(
        new.run,
        new.step,
        new.earliest,
        now,
        waits_for=WaitsFor.RETRY if new.retry_of else WaitsFor.START,
        ignore_past=new.retry_of is not None or new.item.place > 0,
        ignore_cache=new.number > 1,  # A cleared step is run again for real.
        item=new.item,
    )
    return _keep_failure(transition) if new.retries_used else transition


def _rank_of(step: StepSpec, run: RunRow) -> int:
    priority: int = run.settings.get("priority", step.priority)
    return (BACKFILL_RANK if run.backfill_id else 0) - 2 * priority


def lane_of(step: StepSpec, run: RunRow, item: Item = NO_ITEM) -> str:
    overrides = run.settings
    interruptible = bool(overrides.get("interruptible", step.interruptible))
    worker = json.loads(item.value) if step.on_each_worker and item.value else ""
    return lane(overrides.get("queue", step.queue), step.pool, interruptible, run.plan.team_id, worker)


def change_states(transitions: list[tuple[AttemptRow, Transition]]) -> list[FinishedStep]:
    """Apply each transition to its attempt, which is not running. Return those that finished."""
    rows, cache_rows, changes = [], [], []
    for attempt, transition in transitions:
        if attempt.retries_used:
            transition = _keep_failure(transition)
        row = {"id": attempt.id, **transition._asdict()}
        cached = {column: row.pop(column) for column in _CACHE_COLUMNS}
        if any(cached.values()):  # Otherwise the attempt keeps the key that it has.
            cache_rows.append({"id": attempt.id, **cached})
        rows.append(row)
        changes.append((attempt.run, attempt.step_name, attempt.item, transition))
    sql.update_rows("schedapp_attempt", rows)
    sql.update_rows("schedapp_attempt", cache_rows)
    return _wake_and_collect_finished(changes)


def _keep_failure(retry: Transition) -> Transition:
    """A retry that its window skips leaves the step failed, or nobody would hear that it had failed."""
    if retry.state != AttemptState.SKIPPED:
        return retry
    return retry._replace(state=AttemptState.FAILED, reason=f"It failed, and could not be tried again. {retry.reason}")


def _wake_and_collect_finished(changes: list[tuple[RunRow, str, int, Transition]]) -> list[FinishedStep]:
    # A scheduler's next poll is soon enough for a report's time-out, and there may be very many reports.
    states = {transition.state for _, _, _, transition in changes if transition.waits_for != WaitsFor.REPORT}
    if AttemptState.QUEUED in states:
        wake(ProcessRole.WORKER)
    if AttemptState.WAITING in states:
        wake(ProcessRole.SCHEDULER)
    return [
        FinishedStep(run, step, new.state, new.reason, item=item)
        for run, step, item, new in changes
        if new.finished_at is not None
    ]
