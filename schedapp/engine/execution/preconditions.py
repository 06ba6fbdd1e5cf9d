"""Decides whether a step goes into the queue, or first waits for another run, its window or a time, or is cached."""

from functools import lru_cache
from typing import NamedTuple

from schedapp.engine.execution.cache import cache_key
from schedapp.models.attempt import NEVER
from schedapp.models.dependencies import awaited_run, previous_run
from schedapp.models.enums import AttemptState, WaitsFor
from schedapp.models.fields import SECOND
from schedapp.models.queries.attempts import cached_output
from schedapp.models.rows import NO_ITEM, Item, RunRow
from schedapp.spec.external import grace_of
from schedapp.spec.step import StepSpec


class Transition(NamedTuple):
    """An attempt's next state, with the other columns that go with it."""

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
    run: RunRow,
    step: StepSpec,
    earliest: int,
    now: int,
    *,
    waits_for: WaitsFor = WaitsFor.START,
    ignore_past: bool = False,
    ignore_cache: bool = False,
    item: Item = NO_ITEM,
) -> Transition:
    """Check `depends_on_past`, `wait_for` or `approval`, the cache and the timing, in that order."""
    if step.depends_on_past and not ignore_past and not (past := previous_run(run, step.name)).met:
        return Transition(AttemptState.WAITING, waits_for=WaitsFor.PAST, awaits=past.key)
    if step.wait_for:
        other = awaited_run(run, step.wait_for)
        if other.met and other.record:
            return finished_as(AttemptState.SUCCEEDED, f"Run {other.record.pk} of {step.wait_for.job} got there.", now)
        return _waiting(step, max(earliest, now), WaitsFor.RUN)._replace(awaits=other.key)
    if step.approval:
        return _waiting(step, max(earliest, now), WaitsFor.APPROVAL)
    if step.external:
        until = earliest + round(grace_of(step.external) * SECOND)
        return Transition(AttemptState.WAITING, not_before=until, waits_for=WaitsFor.REPORT)
    if step.is_fan_out and not item.place:
        timing = check_timing(run, step, earliest, now)
        return timing if timing.finished_at else timing._replace(state=AttemptState.WAITING, waits_for=WaitsFor.ITEMS)
    if not step.cache:
        return check_timing(run, step, earliest, now, waits_for)
    key = cache_key(run, step, step.cache, item)
    oldest = now - round(step.cache.max_age * SECOND) if step.cache.max_age else 0
    if not ignore_cache and not run.settings.get("overwrite_cache") and (hit := cached_output(key, oldest)):
        run_id, output, sealed_output = hit
        reused = finished_as(AttemptState.SUCCEEDED, f"Reused the output of run {run_id}.", now)
        return reused._replace(cached_from_run_id=run_id, output=output, sealed_output=sealed_output)
    return check_timing(run, step, earliest, now, waits_for)._replace(cache_key=key)


def _waiting(step: StepSpec, since: int, waits_for: WaitsFor) -> Transition:
    """Wait without a worker, until the step's time-out if it has one."""
    times_out_at = since + round(step.timeout * SECOND) if step.timeout else None
    return Transition(AttemptState.WAITING, not_before=times_out_at, waits_for=waits_for)


def check_timing(
    run: RunRow, step: StepSpec, earliest: int, now: int, waits_for: WaitsFor = WaitsFor.START
) -> Transition:
    """Queue the step, or have it wait for its window and for `earliest`, whose meaning `waits_for` gives."""
    closes_at = NEVER
    if step.window:
        opens, closes_at = run.window_span(step.window, max(earliest, now))
        if opens > max(earliest, now):
            if step.window.outside == "skip":
                reason = f"It was outside its window, {step.window.hours(run.timezone)}."
                return finished_as(AttemptState.SKIPPED, reason, now)
            waits_for = WaitsFor.WINDOW
        earliest = max(earliest, opens)
    if earliest > now:
        return Transition(AttemptState.WAITING, not_before=earliest, closes_at=closes_at, waits_for=waits_for)
    return _queued(earliest, closes_at)


@lru_cache(maxsize=1)  # The attempts of a burst all share one.
def _queued(not_before: int, closes_at: int) -> Transition:
    return Transition(AttemptState.QUEUED, not_before=not_before, closes_at=closes_at)
