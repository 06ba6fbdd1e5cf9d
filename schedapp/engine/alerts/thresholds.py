"""When a run counts as late to start, or as running too long."""

from datetime import datetime, timedelta

from schedapp.models import Run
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
    waited = (until - ready).total_seconds()
    return waited if waited > rule.late_after else None


def limit_passed(run: Run, rule: AlertSpec, at: datetime) -> float | None:
    """The limit in seconds, if the run has passed it by `at`."""
    elapsed = (at - (run.started_at or at)).total_seconds()
    limit = rule.long_after
    if limit is None and elapsed > LEAST_LONG and run.finished_at is None:
        usual = job_statistics(run.job)
        if usual.succeeded >= _LEAST_SAMPLE:
            limit = max(LEAST_LONG, _TIMES_THE_MEDIAN * (usual.median_duration or 0), usual.p95_duration or 0)
    return limit if limit is not None and elapsed > limit else None
