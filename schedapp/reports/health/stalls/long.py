"""When a run is taking too long: it has passed its job's `long_after`, or a step is far past the job's usual time."""

from dataclasses import dataclass
from datetime import datetime

from schedapp.models import Run, sql
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.plan import plan_for
from schedapp.reports.health.stalls.maintenance import TIMED_RUN, MaintenanceClock, TimedRun
from schedapp.reports.health.stalls.stall import RulesByJob, Stall, past_their_limits
from schedapp.reports.history.job_statistics import JobStatistics, statistics_by_job
from schedapp.spec.alerts import AlertSpec
from schedapp.spec.step import StepSpec
from schedapp.timetable.durations import format_duration

_LEAST_LONG = 300  # Seconds. A two-second job that takes ten is nobody's emergency.
_LONG_FOR_A_NEW_JOB = 3600
_TIMES_THE_USUAL = 3
_LEAST_SAMPLE = 5


@dataclass(slots=True)
class Overrun(Stall):
    seconds: float  # Since the run started.
    usual_limit: float | None = None  # Set if a step has been going for longer than this.

    def judge(self, rule: AlertSpec) -> float | None:
        if rule.long_after is None:
            return self.usual_limit
        return rule.long_after if self.seconds > rule.long_after else None

    def describe(self, seconds: float, now: datetime) -> str:
        elapsed = format_duration(round((to_micros(now) - self.since) / SECOND))
        return f"It has been running for {elapsed}; it should end within {format_duration(round(seconds))}."


@dataclass(slots=True)
class _Row(TimedRun):
    """A started run, and one of its steps that is under way, if any is."""

    started_at: int
    step: str | None
    step_started_at: int
    checks: int
    digest: str
    revision_id: int


# A sensor or a connector is under way between its checks too, but not while a window or a pause holds it.
_STARTED = f"""SELECT {TIMED_RUN}, r.started_at, a.step, a.started_at, a.checks,
        (SELECT plan_digest FROM schedapp_revision WHERE id = a.revision_id), a.revision_id
    FROM schedapp_run r LEFT JOIN schedapp_attempt a ON a.run_id = r.id AND a.finished_at IS NULL
        AND a.started_at IS NOT NULL AND a.waits_for NOT IN ('window', 'maintenance')
    WHERE r.finished_at IS NULL AND r.started_at < ?"""


def long_runs(now: datetime, rules: RulesByJob) -> list[tuple[Stall, float]]:
    """Return the oldest run that is taking too long for each trigger, and among each job's runs without one."""
    return past_their_limits(overruns(now, rules), "long", rules)


def overruns(now: datetime, rules: RulesByJob) -> list[Overrun]:
    """Return the unfinished runs that have been going for long enough for some rule to object."""
    micros = to_micros(now)
    shortest = min([_LEAST_LONG, *(rule.long_after for own in rules.values() for rule in own if rule.long_after)])
    rows = [_Row(*values) for values in sql.query(_STARTED, micros - round(shortest * SECOND))]
    if not rows:
        return []
    clock = MaintenanceClock(min(row.started_at for row in rows), micros)
    found, suspects = [], []
    for row in rows:
        seconds = clock.seconds_since(row.started_at, row)
        overrun = Overrun(row.run_id, row.job_id, row.trigger_id, row.started_at, seconds)
        found.append(overrun)
        if row.step is None:
            continue
        going = (micros - row.step_started_at) / SECOND
        if row.checks:  # A pause holds a sensor's next check, whereas any other step runs on through it.
            going = clock.seconds_since(row.step_started_at, row)
        overrun.seconds = max(seconds, going)
        step = plan_for(row.digest, row.revision_id).steps[row.step]
        if going > _least_limit(step):
            suspects.append((overrun, step, going))
    usual = statistics_by_job(list({overrun.job_id for overrun, _, _ in suspects}))
    for overrun, step, going in suspects:
        if going > (limit := _usual_limit(step, usual[overrun.job_id])):
            overrun.usual_limit = limit
    return [overrun for overrun in found if overrun.usual_limit or overrun.job_id in rules]


def _least_limit(step: StepSpec) -> float:
    """A sensor may use all of its own time-out. It is too long only if that fails to end it."""
    return _LEAST_LONG + ((step.sensor and step.sensor.timeout) or 0)


def _usual_limit(step: StepSpec, usual: JobStatistics) -> float:
    median, p95 = usual.median_duration or 0, usual.p95_duration or 0
    if usual.succeeded >= _LEAST_SAMPLE:
        return max(_least_limit(step), _TIMES_THE_USUAL * median, p95)
    # A sensor's step has a time-out for each check, which says nothing of the whole wait.
    allowed = 0 if step.sensor else (step.timeout or 0) + _LEAST_LONG
    return max(_least_limit(step), _LONG_FOR_A_NEW_JOB, _TIMES_THE_USUAL * p95, allowed)


def overruns_before_end(run: Run, rules: list[AlertSpec]) -> list[Overrun]:
    """Return how long a finished run took. Only a job's own `long_after` can object to that."""
    if run.started_at is None or run.finished_at is None or not any(rule.long_after for rule in rules):
        return []
    started, ended = to_micros(run.started_at), to_micros(run.finished_at)
    seconds = MaintenanceClock(started, ended).seconds_since(started, TimedRun.of(run))
    last_steps = run.attempts.filter(checks=0, finished_at__gte=run.finished_at).values_list("started_at", flat=True)
    seconds = max([seconds, *((run.finished_at - at).total_seconds() for at in last_steps if at)])
    return [Overrun(run.pk, run.job_id, run.trigger_id, started, seconds)]
