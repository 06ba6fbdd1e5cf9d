"""How a job has been doing lately."""

from dataclasses import dataclass
from math import ceil

from schedapp.models import Job
from schedapp.models.enums import RunState
from schedapp.models.fields import SECOND

SAMPLE = 100


@dataclass(frozen=True)
class JobStatistics:
    """Of the runs that succeeded or failed, among the job's last `SAMPLE` records. Durations are in seconds."""

    succeeded: int
    failed: int
    median_duration: float | None  # Of those that succeeded. To predict a run's length, see `usual_times`.
    p95_duration: float | None

    @property
    def runs(self) -> int:
        return self.succeeded + self.failed

    @property
    def success_rate(self) -> float | None:
        """From 0 to 1."""
        return self.succeeded / self.runs if self.runs else None

    @property
    def success_percent(self) -> int:
        """Rounded down, so that 100 means that none failed."""
        return 100 * self.succeeded // max(self.runs, 1)


def job_statistics(job: Job) -> JobStatistics:
    records = job.runs.history().order_by("-scheduled_for", "-pk").values_list("state", "worked", "marked_at")[:SAMPLE]
    successes = [(worked, marked_at) for state, worked, marked_at in records if state == RunState.SUCCEEDED]
    seconds = [worked / SECOND for worked, marked_at in successes if worked is not None and not marked_at]
    return JobStatistics(
        succeeded=len(successes),
        failed=sum(state == RunState.FAILED for state, _, _ in records),
        median_duration=percentile(seconds, 50),
        p95_duration=percentile(seconds, 95),
    )


def percentile(values: list[float], percent: int) -> float | None:
    """Pick by nearest rank, so that the result is a value that really occurred."""
    return sorted(values)[ceil(len(values) * percent / 100) - 1] if values else None
