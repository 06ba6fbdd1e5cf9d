"""How a job has been doing lately."""

from dataclasses import dataclass
from math import ceil

from schedapp.models import Job, sql
from schedapp.models.fields import SECOND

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
    return statistics_by_job([job.pk])[job.pk]


def statistics_by_job(job_ids: list[int]) -> dict[int, JobStatistics]:
    if not job_ids:
        return {}
    latest = f"SELECT id FROM schedapp_run WHERE job_id = j.id ORDER BY scheduled_for DESC, id DESC LIMIT {SAMPLE}"
    # Given IN, PostgreSQL would try every run against every job.
    among_latest = f"= ANY(ARRAY({latest}))" if sql.is_postgres() else f"IN ({latest})"
    rows = sql.query(
        f"""SELECT j.id, r.state, r.finished_at - r.started_at FROM schedapp_job j CROSS JOIN schedapp_run r
        WHERE j.id IN ? AND r.id {among_latest}""",
        job_ids,
    )
    records: dict[int, list[tuple[str, int | None]]] = {key: [] for key in job_ids}
    for job_id, state, micros in rows:
        records[job_id].append((state, micros))
    return {job_id: _summarise(own) for job_id, own in records.items()}


def _summarise(records: list[tuple[str, int | None]]) -> JobStatistics:
    states = [state for state, _ in records]
    durations = sorted(micros / SECOND for state, micros in records if state == "succeeded" and micros is not None)
    return JobStatistics(
        states.count("succeeded"), states.count("failed"), _percentile(durations, 50), _percentile(durations, 95)
    )


def _percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is always a duration that really occurred."""
    return ordered[ceil(len(ordered) * percent / 100) - 1] if ordered else None
