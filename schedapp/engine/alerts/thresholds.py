"""When a run counts as late to start, or as running too long."""

from datetime import datetime, timedelta

from django.db.models import Q

from schedapp.models import Pause, Run
from schedapp.reports.job_statistics import job_statistics
from schedapp.spec.alerts import AlertSpec

LEAST_LONG = 300  # Seconds. A two-second job that takes ten is nobody's emergency.
_TIMES_THE_MEDIAN = 3
_LEAST_SAMPLE = 5


def lateness(run: Run, rule: AlertSpec, at: datetime) -> float | None:
    """The seconds for which it waited, or has waited by `at`, if that is too many. Waits by design do not count."""
    if run.kind == "backfill":
        return None
    ready = run.scheduled_for + timedelta(microseconds=run.trigger.jitter if run.trigger and run.on_schedule else 0)
    until = run.started_at or at
    if (until - ready).total_seconds() <= rule.late_after:
        return None
    roots = run.revision.plan.roots
    if any(step.wait_for or step.depends_on_past for step in roots) and "late_after" not in rule.model_fields_set:
        return None
    attempts = list(run.attempts.values_list("number", "retries_used", "not_before"))
    if any(number > 1 and not retries_used for number, retries_used, _ in attempts):
        return None  # It was cleared, long after its due time and on purpose.
    if all(step.window for step in roots):
        ready = max(ready, min((opens for _, _, opens in attempts if opens), default=ready))
    waited = _seconds_outside_maintenance(run, ready, until)
    return waited if waited > rule.late_after else None


def limit_passed(run: Run, rule: AlertSpec, at: datetime) -> float | None:
    """The limit in seconds, if the run has passed it by `at`."""
    elapsed = (at - (run.started_at or at)).total_seconds()
    limit = rule.long_after
    if limit is None and elapsed > LEAST_LONG and run.finished_at is None:
        usual = job_statistics(run.job)
        if usual.succeeded >= _LEAST_SAMPLE:
            limit = max(LEAST_LONG, _TIMES_THE_MEDIAN * (usual.median_duration or 0), usual.p95_duration or 0)
    if limit is None or elapsed <= limit or run.started_at is None:
        return None
    # A step that runs on through a pause is not kept waiting by it.
    steps = run.attempts.filter(started_at__lt=at - timedelta(seconds=limit), checks=0)
    overran = steps.filter(Q(finished_at=None) | Q(finished_at__gte=at)).exists()
    return limit if overran or _seconds_outside_maintenance(run, run.started_at, at) > limit else None


def _seconds_outside_maintenance(run: Run, start: datetime, end: datetime) -> float:
    pauses = Pause.objects.filter(Q(end=None) | Q(end__gt=start), trigger=None, cause="maintenance", start__lt=end)
    seconds = 0.0
    for pause in pauses.order_by("start"):
        if pause.applies_to(run.trigger_id or 0, run.job_id, run.labels):
            seconds += max((pause.start - start).total_seconds(), 0)
            start = max(start, pause.end or end)
    return seconds + max((end - start).total_seconds(), 0)
