"""When work is late: it has waited `late_after` to start, and not by design; or no scheduler has fired it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db.models import Min, QuerySet

from schedapp.models import Attempt, Run, Trigger
from schedapp.models.dependencies import split_awaited_key
from schedapp.models.enums import Occasion, RunKind, WaitsFor
from schedapp.models.fields import from_micros
from schedapp.models.plan import Plan
from schedapp.models.queries import stalls as queries
from schedapp.models.queries.queue import queued_lanes
from schedapp.models.rows import RunRow
from schedapp.reports.health.stalls.maintenance import MaintenanceClock
from schedapp.reports.health.stalls.stall import RulesByJob, Stall, breaches, rules_with_limits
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
    delayed: Delayed = Delayed.RUN
    is_expected: bool = False  # It waits for another run that is on its way, so only a job's own limit applies.

    def judge(self, rule: AlertSpec) -> Stall | None:
        applies = not self.is_expected or "late_after" in rule.model_fields_set
        return self if applies and self.seconds > rule.late_after else None

    def describe(self, run: Run, now: datetime) -> str:
        length = format_duration(round(self.seconds))
        if run.finished_at and run.started_at:
            return f"It started {length} late."
        if self.delayed == Delayed.NEXT_DUE_TIME:
            return f"The next due time has waited {length} for this run to end."
        if self.delayed == Delayed.LATER_STEP:
            return f"A step has waited {length} to start."
        return f"It has not started after {length}."


def late_work(fleet: Fleet, rules: RulesByJob) -> tuple[list[Stall], list[int]]:
    """Return each trigger's oldest late run, and the ids of other triggers that no scheduler has fired in time."""
    runs = breaches(delays(fleet, rules), Occasion.LATE, rules)
    unfired = overdue_triggers(fleet.now - timedelta(seconds=ON_TIME_SECONDS)).values_list("id", flat=True)
    return runs, sorted(set(unfired) - {stall.trigger_id for stall in runs})


def late_trigger_ids(now: datetime) -> set[int]:
    runs, unfired = late_work(Fleet(now), rules_with_limits())
    return {stall.trigger_id for stall in runs if stall.trigger_id} | set(unfired)


def overdue_triggers(before: datetime) -> QuerySet[Trigger]:
    """Return the triggers that a scheduler should have fired before this time."""
    return Trigger.objects.filter(catching_up=False, next_fire_at__lt=before)


def delays(fleet: Fleet, rules: RulesByJob) -> list[Delay]:
    """Return the waits of unfinished runs that are old enough for some rule to object to."""
    shortest = min([LATE_AFTER, *(rule.late_after for own in rules.values() for rule in own)])
    before = fleet.now - timedelta(seconds=shortest)
    waits = [*_for_a_worker(fleet, before), *_for_earlier_runs(before), *_for_dependencies(fleet.now, before)]
    return _measured(waits, fleet.now)


def delays_before_start(run: Run, rules: list[AlertSpec]) -> list[Delay]:
    """Return how long a run that has started was kept waiting, measured as it was while it waited."""
    started = run.started_at
    if started is None or run.kind == RunKind.BACKFILL:
        return []
    jitter = timedelta(microseconds=run.trigger.jitter if run.trigger and run.on_schedule else 0)
    due = run.unserved_since or run.could_start_at + jitter
    if all((started - due).total_seconds() <= rule.late_after for rule in rules):
        return []
    attempts = list(run.attempts.filter(item__lte=1).only("run", "number", "retries_used", "started_at", "not_before"))
    ready = min((a.not_before for a in attempts if a.not_before and a.started_at == started), default=started)
    was_cleared = any(attempt.number > 1 and not attempt.retries_used for attempt in attempts)
    is_ready_when_due = run.unserved_since or not run.revision.plan.has_preconditions
    if is_ready_when_due and not was_cleared:
        return _measured([_delay(run, due)], started)
    waits = [_delay(run, ready)]
    if not was_cleared and _starts_by_waiting(run.revision.plan):
        waits.append(_delay(run, due, is_expected=True))
    return _measured(waits, started)


def _delay(run: Run | RunRow, since: datetime, delayed: Delayed = Delayed.RUN, *, is_expected: bool = False) -> Delay:
    return Delay(run.id, run.job_id, run.trigger_id, since, delayed=delayed, is_expected=is_expected)


def _measured(waits: list[Delay], end: datetime) -> list[Delay]:
    if waits:
        clock = MaintenanceClock(waits, end)
        for wait in waits:
            wait.seconds = clock.seconds_since(wait.since, wait.run_id)
    return waits


def _for_a_worker(fleet: Fleet, before: datetime) -> list[Delay]:
    lanes = queued_lanes()
    unserved = [lane for lane in lanes if not fleet.serving(lane)]
    runs = queries.queued_in_lanes(unserved, before) if unserved else []
    if len(unserved) < len(lanes):
        runs += queries.queued_without_progress(before, fleet.now)
    return [_delay(run, since, _start_or_step(run)) for run, since in runs]


def _for_earlier_runs(before: datetime) -> Iterator[Delay]:
    """Yield runs held by `overlap` or `max_active_runs`, and due times that `missed: all` keeps behind a run."""
    held = {Delayed.RUN: queries.held_runs(before), Delayed.NEXT_DUE_TIME: queries.runs_blocking_catch_up(before)}
    for delayed, runs in held.items():
        for run, since in runs:
            if not all(step.window for step in run.plan.roots):
                yield _delay(run, since, delayed, is_expected=_starts_by_waiting(run.plan))


def _for_dependencies(now: datetime, before: datetime) -> Iterator[Delay]:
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
            is_endless = not step.has_timeout and now - max(step.since, due) > _LONGEST_WAIT_FOR
            is_expected = (is_expected or will_fire) and not is_endless
        if not (is_expected and step.run.started_at):
            yield _delay(step.run, step.since, _start_or_step(step.run), is_expected=is_expected)


def _start_or_step(run: RunRow) -> Delayed:
    return Delayed.LATER_STEP if run.started_at else Delayed.RUN


def _starts_by_waiting(plan: Plan) -> bool:
    return any(not step.kind.takes_slot or step.depends_on_past for step in plan.roots)
