"""How long a job usually takes: the median of its latest five successes.

Previews, the timeline, the forecast, feeds and the alert for a run that is too long all ask here. Only successes count,
because a job that fails at once has not become quick. Five are few enough to read for 10,000 jobs on one page.
"""

from collections import defaultdict
from statistics import median

from schedapp.models import Attempt, Job
from schedapp.models.enums import AttemptState
from schedapp.models.queries.history import recent_success_durations
from schedapp.reports.history.job_statistics import SAMPLE

SUCCESSES = 5
_MOST_ATTEMPTS = 1000


def usual_of(durations: list[float]) -> float:
    """Return the usual one among the durations of successes, which come newest first."""
    return median(durations[:SUCCESSES])


def usual_durations(job_ids: list[int]) -> dict[int, float]:
    """Return the seconds for each of the jobs that has a success among its last `SAMPLE` records."""
    found = recent_success_durations(job_ids, most=SUCCESSES, among=SAMPLE)
    return {job_id: usual_of(durations) for job_id, durations in found.items()}


def usual_duration(job: Job | None) -> float | None:
    return usual_durations([job.pk]).get(job.pk) if job else None


def usual_step_durations(job: Job | None) -> dict[str, float]:
    if job is None:
        return {}
    run_ids = list(job.runs.history().order_by("-scheduled_for").values_list("id", flat=True)[:SAMPLE])
    attempts = Attempt.objects.of_steps().filter(run__in=run_ids, state=AttemptState.SUCCEEDED).order_by("-run")
    durations = defaultdict(list)
    for step, started, finished in attempts.values_list("step", "started_at", "finished_at")[:_MOST_ATTEMPTS]:
        if started and finished:
            durations[step].append((finished - started).total_seconds())
    return {step: usual_of(seconds) for step, seconds in durations.items()}
