"""How a job has been doing lately."""

from dataclasses import dataclass
from math import ceil

from schedapp.models import Job

SAMPLE = 100


@dataclass(frozen=True)
class JobStatistics:
    """Of the runs that succeeded or failed, among the job's last `SAMPLE` records. Durations are in seconds."""

    succeeded: int
    failed: int
    median_duration: float | None  # Of those that succeeded: a job that fails at once has not become quick.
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
    latest = job.runs.order_by("-scheduled_for", "-id").values_list("state", "started_at", "finished_at")[:SAMPLE]
    states = [state for state, _, _ in latest]
    durations = sorted(
        (finished - started).total_seconds()
        for state, started, finished in latest
        if state == "succeeded" and started and finished
    )
    return JobStatistics(
        states.count("succeeded"), states.count("failed"), _percentile(durations, 50), _percentile(durations, 95)
    )


def _percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is always a duration that really occurred."""
    return ordered[ceil(len(ordered) * percent / 100) - 1] if ordered else None
