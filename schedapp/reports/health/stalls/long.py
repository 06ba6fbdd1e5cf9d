"""When a run is taking too long: it has passed its job's `long_after`, or a step is far past the job's usual time."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Max

from schedapp.models import Attempt, Run
from schedapp.models.enums import SkipCause, WaitsFor
from schedapp.models.plan import plan_for
from schedapp.models.queries.history import recent_success_durations
from schedapp.reports.health.stalls.maintenance import MaintenanceClock
from schedapp.reports.health.stalls.stall import RulesByJob, Stall
from schedapp.reports.history.job_statistics import SAMPLE, percentile
from schedapp.reports.history.usual_times import usual_of
from schedapp.spec.alerts import AlertSpec
from schedapp.spec.step import StepSpec
from schedapp.timetable.durations import format_duration

_LEAST_LONG = 300  # Seconds. A two-second job that takes ten is nobody's emergency.
_LONG_FOR_A_NEW_JOB = 3600
_TIMES_THE_USUAL = 3
_TIMES_THE_P95 = 2  # For a job whose runs are sometimes short and sometimes long.
_LEAST_SAMPLE = 5


@dataclass(slots=True)
class Overrun(Stall):
    limit: float = 0  # The seconds that it has run past. Until it is judged, only the job's usual time can set this.
    ended: datetime | None = None

    def judge(self, rule: AlertSpec) -> Stall | None:
        if rule.long_after is None:
            return self if self.limit else None
        return replace(self, limit=rule.long_after) if self.seconds > rule.long_after else None

    def describe(self, run: Run, now: datetime) -> str:
        elapsed = format_duration(round(((self.ended or now) - self.since).total_seconds()))
        fact = f"It ended {elapsed} after it started" if self.ended else f"It has been running for {elapsed}"
        return f"{fact}; it should end within {format_duration(round(self.limit))}."


def overruns(now: datetime, rules: RulesByJob) -> list[Overrun]:
    """Return the unfinished runs that have been going for long enough for some rule to object."""
    shortest = min([_LEAST_LONG, *(rule.long_after for own in rules.values() for rule in own if rule.long_after)])
    started = Run.objects.filter(finished_at=None, started_at__lt=now - timedelta(seconds=shortest))
    rows = started.exclude(cause=SkipCause.UNKNOWN).values_list("id", "job", "trigger", "started_at")
    found = {run_id: Overrun(run_id, job_id, trigger_id, start or now) for run_id, job_id, trigger_id, start in rows}
    if not found:
        return []
    clock = MaintenanceClock(list(found.values()), now)
    for overrun in found.values():
        overrun.seconds = clock.seconds_since(overrun.since, overrun.run_id)
    # A sensor or a connector is under way between its checks too, but not while a window or a pause holds it.
    attempts = Attempt.objects.of_steps().filter(run__id__any=found, finished_at=None, started_at__isnull=False)
    attempts = attempts.exclude(waits_for__in=[WaitsFor.WINDOW, WaitsFor.MAINTENANCE])
    slow_steps = []
    for run_id, name, start, checks, digest, revision_id in attempts.values_list(
        "run", "step", "started_at", "checks", "revision__plan_digest", "revision"
    ):
        assert start
        # A pause holds a sensor's next check, whereas any other step runs on through it.
        seconds = clock.seconds_since(start, run_id) if checks else (now - start).total_seconds()
        overrun, step = found[run_id], plan_for(digest, revision_id).steps[name]
        overrun.seconds = max(overrun.seconds, seconds)
        if seconds > _least_limit(step):
            slow_steps.append((overrun, step, seconds))
    job_ids = list({overrun.job_id for overrun, _, _ in slow_steps})
    successes = recent_success_durations(job_ids, most=SAMPLE, among=SAMPLE)
    for overrun, step, seconds in slow_steps:
        if seconds > (limit := _usual_limit(step, successes.get(overrun.job_id, []))):
            overrun.limit = limit
    return [overrun for overrun in found.values() if overrun.limit or overrun.job_id in rules]


def overruns_before_end(run: Run, rules: list[AlertSpec]) -> list[Overrun]:
    """Return how long a finished run took. Only a job's own `long_after` can object to that."""
    started = run.started_at
    if started is None or run.finished_at is None or not any(rule.long_after for rule in rules):
        return []
    # After an outage, the run's own end is when its result could be stored.
    ended = run.attempts.of_steps().aggregate(last=Max("finished_at"))["last"] or run.finished_at
    overrun = Overrun(run.pk, run.job_id, run.trigger_id, started, ended=ended)
    last_steps = run.attempts.of_steps().filter(checks=0, finished_at__gte=ended).values_list("started_at", flat=True)
    lengths = [(ended - start).total_seconds() for start in last_steps if start]
    overrun.seconds = max([MaintenanceClock([overrun], ended).seconds_since(started, run.pk), *lengths])
    return [overrun]


def _least_limit(step: StepSpec) -> float:
    """A sensor may use all of its own time-out. It is too long only if that fails to end it."""
    return _LEAST_LONG + ((step.sensor and step.sensor.timeout) or 0)


def _usual_limit(step: StepSpec, durations: list[float]) -> float:
    p95 = percentile(durations, 95) or 0
    if len(durations) >= _LEAST_SAMPLE:
        return max(_least_limit(step), _TIMES_THE_USUAL * usual_of(durations), _TIMES_THE_P95 * p95)
    # A sensor's step has a time-out for each check, which says nothing of the whole wait.
    allowed = 0 if step.sensor else (step.timeout or 0) + _LEAST_LONG
    return max(_least_limit(step), _LONG_FOR_A_NEW_JOB, _TIMES_THE_USUAL * p95, allowed)
