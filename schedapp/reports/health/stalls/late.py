"""When work is late: it has waited `late_after` to start, and not by design; or no scheduler has fired it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import Min, QuerySet

from schedapp.models import Attempt, Run, Trigger
from schedapp.models.dependencies import split_awaited_key
from schedapp.models.enums import Occasion, RunKind, WaitsFor
from schedapp.models.fields import from_micros
from schedapp.models.plan import Plan, plan_for
from schedapp.models.queries import stalls as queries
from schedapp.models.queries.queue import queued_lanes
from schedapp.models.queries.stalls import WaitingRun
from schedapp.reports.health.stalls.maintenance import MaintenanceClock
from schedapp.reports.health.stalls.stall import Breach, RulesByJob, Stall, breaches, rules_with_limits
from schedapp.reports.health.status import Fleet
from schedapp.spec.alerts import LATE_AFTER, AlertSpec
from schedapp.timetable.durations import format_duration
from schedapp.timetable.walk import ON_TIME_SECONDS

# Without this limit, two runs that wait for each other would both look as if they were on their way.
_LONGEST_WAIT_FOR = timedelta(days=1)


class Delayed(Enum):
    """What is kept waiting."""

    RUN = auto()
    LATER_STEP = auto()
    NEXT_DUE_TIME = auto()


@dataclass(slots=True)
class Delay(Stall):
    seconds: float
    delayed: Delayed = Delayed.RUN
    is_expected: bool = False  # It waits for another run that is on its way, so only a job's own limit applies.

    def judge(self, rule: AlertSpec) -> float | None:
        applies = not self.is_expected or "late_after" in rule.model_fields_set
        return self.seconds if applies and self.seconds > rule.late_after else None

    def describe(self, seconds: float, now: datetime) -> str:
        length = format_duration(round(seconds))
        if self.delayed == Delayed.NEXT_DUE_TIME:
            return f"The next due time has waited {length} for this run to end."
        if self.delayed == Delayed.LATER_STEP:
            return f"A step has waited {length} to start."
        return f"It has not started after {length}."


class LateWork(NamedTuple):
    runs: list[Breach]  # The oldest late run of each trigger, and of each job's runs without one.
    unfired_trigger_ids: list[int]  # Other triggers, which have a due time that no scheduler has dealt with.


class _Wait(NamedTuple):
    run: WaitingRun
    delayed: Delayed
    is_expected: bool = False


def late_work(fleet: Fleet, rules: RulesByJob) -> LateWork:
    runs = breaches(delays(fleet, rules), Occasion.LATE, rules)
    unfired = overdue_triggers(fleet.now - timedelta(seconds=ON_TIME_SECONDS)).values_list("id", flat=True)
    return LateWork(runs, sorted(set(unfired) - {breach.stall.trigger_id for breach in runs}))


def late_trigger_ids(now: datetime) -> set[int]:
    late = late_work(Fleet(now), rules_with_limits())
    return {stall.trigger_id for stall, _ in late.runs if stall.trigger_id} | set(late.unfired_trigger_ids)


def overdue_triggers(before: datetime) -> QuerySet[Trigger]:
    """Return the triggers that a scheduler should have fired before this time."""
    return Trigger.objects.filter(catching_up=False, next_fire_at__lt=before)


def delays(fleet: Fleet, rules: RulesByJob) -> list[Delay]:
    """Return the waits of unfinished runs that are old enough for some rule to object to."""
    shortest = min([LATE_AFTER, *(rule.late_after for own in rules.values() for rule in own)])
    before = fleet.now - timedelta(seconds=shortest)
    waits = [*_for_a_worker(fleet, before), *_for_earlier_runs(before), *_for_dependencies(fleet.now, before)]
    if not waits:
        return []
    clock = MaintenanceClock(min(wait.run.since for wait in waits), fleet.now)
    return [
        Delay(run.run_id, run.job_id, run.trigger_id, run.since, clock.seconds_since(run.since, run), delayed, expected)
        for run, delayed, expected in waits
    ]


def delays_before_start(run: Run, rules: list[AlertSpec]) -> list[Delay]:
    """Return how long a run that has started was kept waiting, measured as it was while it waited."""
    started = run.started_at
    if started is None or run.kind == RunKind.BACKFILL:
        return []
    jitter = timedelta(microseconds=run.trigger.jitter if run.trigger and run.on_schedule else 0)
    due = run.unserved_since or run.scheduled_for + jitter
    if all((started - due).total_seconds() <= rule.late_after for rule in rules):
        return []
    attempts = list(run.attempts.only("run", "number", "retries_used", "started_at", "not_before"))
    ready = min((a.not_before for a in attempts if a.not_before and a.started_at == started), default=started)
    clock = MaintenanceClock(min(due, ready), started)

    def delay(since: datetime, *, is_expected: bool = False) -> Delay:
        seconds = clock.seconds_since(since, run)
        return Delay(run.pk, run.job_id, run.trigger_id, since, seconds, is_expected=is_expected)

    was_cleared = any(attempt.number > 1 and not attempt.retries_used for attempt in attempts)
    if was_cleared:
        return [delay(ready)]
    if run.unserved_since or not run.revision.plan.has_preconditions:
        return [delay(due)]
    if _starts_by_waiting(run.revision.plan):
        return [delay(ready), delay(due, is_expected=True)]
    return [delay(ready)]


def _for_a_worker(fleet: Fleet, before: datetime) -> list[_Wait]:
    lanes = queued_lanes()
    unserved = [lane for lane in lanes if not fleet.serving(lane)]
    runs = queries.queued_in_lanes(unserved, before) if unserved else []
    if len(unserved) < len(lanes):
        runs += queries.queued_without_progress(before, fleet.now)
    return [_Wait(run, _start_or_step(run)) for run in runs]


def _for_earlier_runs(before: datetime) -> Iterator[_Wait]:
    """Yield runs held by `overlap` or `max_active_runs`, and due times that `missed: all` keeps behind a run."""
    held = {Delayed.RUN: queries.held_runs(before), Delayed.NEXT_DUE_TIME: queries.runs_blocking_catch_up(before)}
    for delayed, runs in held.items():
        for run in runs:
            plan = plan_for(run.plan_digest, run.revision_id)
            if not all(step.window for step in plan.roots):
                yield _Wait(run, delayed, _starts_by_waiting(plan))


def _for_dependencies(now: datetime, before: datetime) -> Iterator[_Wait]:
    """Yield waits for other runs. One is expected while that run is unfinished, or a trigger has yet to fire it."""
    keys = Attempt.objects.filter(awaits__isnull=False, queued_at__lt=before).values_list("awaits", flat=True)
    if not (job_ids := {split_awaited_key(key)[0] for key in keys if key}):
        return
    # The triggers are read first. A run that fires in between is then seen in both reads, instead of in neither.
    firing = Trigger.objects.filter(job__id__any=job_ids, next_fire_at__isnull=False)
    next_due = dict(firing.values_list("job").annotate(Min("next_due_at")))
    for step in queries.steps_awaiting_other_runs(before):
        is_expected = step.is_awaited_run_unfinished
        if step.waits_for == WaitsFor.RUN:
            job_id, due_micros = split_awaited_key(step.awaited_key)
            due = from_micros(due_micros)
            will_fire = job_id in next_due and next_due[job_id] <= due
            is_endless = not step.has_timeout and now - max(step.run.since, due) > _LONGEST_WAIT_FOR
            is_expected = (is_expected or will_fire) and not is_endless
        if not (is_expected and step.run.has_started):
            yield _Wait(step.run, _start_or_step(step.run), is_expected)


def _start_or_step(run: WaitingRun) -> Delayed:
    return Delayed.LATER_STEP if run.has_started else Delayed.RUN


def _starts_by_waiting(plan: Plan) -> bool:
    return any(not step.kind.takes_slot or step.depends_on_past for step in plan.roots)
