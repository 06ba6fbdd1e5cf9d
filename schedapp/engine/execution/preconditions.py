"""What stands between a step and the queue: another run, its cache, its window, or just time."""

from typing import NamedTuple

from schedapp.engine.execution import cache
from schedapp.models.attempt import NEVER
from schedapp.models.dependencies import awaited_run, previous_run
from schedapp.models.fields import SECOND
from schedapp.models.rows import RunRow
from schedapp.spec.step import StepSpec


class Transition(NamedTuple):
    """Where an attempt stands. The fields are columns."""

    state: str
    not_before: int | None = None
    closes_at: int = NEVER
    waits_for: str = ""
    reason: str = ""
    awaits: str | None = None
    finished_at: int | None = None
    cache_key: str | None = None
    cached_from_run_id: int | None = None
    output: str | None = None
    sealed_output: str | None = None


def finished_as(state: str, reason: str, now: int) -> Transition:
    return Transition(state, reason=reason, finished_at=now)


def check_preconditions(
    run: RunRow, step: StepSpec, earliest: int, waits_for: str, now: int, *, waived: bool = False, fresh: bool = False
) -> Transition:
    """`waived` lets it past `depends_on_past`, and `fresh` past the cache."""
    if step.depends_on_past and not waived and not (past := previous_run(run, step.name)).met:
        return Transition("waiting", waits_for="past", awaits=past.key)
    if step.wait_for:
        other = awaited_run(run, step.wait_for)
        if other.met and other.record:
            return finished_as("succeeded", f"Run {other.record.pk} of {step.wait_for.job} got there.", now)
        deadline = max(earliest, now) + round(step.timeout * SECOND) if step.timeout else None
        return Transition("waiting", deadline, waits_for="run", awaits=other.key)
    if not step.cache:
        return check_timing(run, step, earliest, waits_for, now)
    key = cache.cache_key(run, step, step.cache)
    if not fresh and not run.settings.get("overwrite_cache") and (hit := cache.look_up(key, step.cache, now)):
        reused = finished_as("succeeded", f"Reused the output of run {hit[0]}.", now)
        return reused._replace(cached_from_run_id=hit[0], output=hit[1], sealed_output=hit[2])
    return check_timing(run, step, earliest, waits_for, now)._replace(cache_key=key)


def check_timing(run: RunRow, step: StepSpec, earliest: int, waits_for: str, now: int) -> Transition:
    """Queued, or waiting for `earliest` and for the window to be open."""
    closes_at = NEVER
    if step.window:
        window = step.window.window(run.settings.get("timezone", "UTC"))
        opens, closes = window.next_span(max(earliest, now) // SECOND)
        closes_at = closes * SECOND
        if opens * SECOND > max(earliest, now):
            if step.window.outside == "skip":
                return finished_as(
                    "skipped", f"It was outside its window, {step.window.opens} to {step.window.closes}.", now
                )
            earliest, waits_for = opens * SECOND, "window"
        else:
            earliest = max(earliest, opens * SECOND)
    if earliest > now:
        return Transition("waiting", earliest, closes_at, waits_for)
    return Transition("queued", earliest, closes_at)
