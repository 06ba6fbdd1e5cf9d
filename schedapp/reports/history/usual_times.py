"""How long a job and each of its steps usually take."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from schedapp.models import Attempt, Job
from schedapp.reports.history.job_statistics import job_statistics

_RUNS_READ = 20
_MOST_ATTEMPTS = 1000


class UsualTimes(NamedTuple):
    """Medians of recent successes, in seconds."""

    run: float | None = None
    steps: dict[str, float] = {}


def usual_times(job: Job | None, *, steps_too: bool) -> UsualTimes:
    if job is None:
        return UsualTimes()
    lengths = defaultdict(list)
    if steps_too:
        runs = job.runs.exclude(kind="skip").order_by("-scheduled_for").values_list("id", flat=True)[:_RUNS_READ]
        attempts = Attempt.objects.filter(run_id__in=list(runs), state="succeeded").order_by("-run_id")
        for step, started, finished in attempts.values_list("step", "started_at", "finished_at")[:_MOST_ATTEMPTS]:
            if started and finished:
                lengths[step].append((finished - started).total_seconds())
    return UsualTimes(job_statistics(job).median_duration, {step: median(found) for step, found in lengths.items()})
