"""A job's last 90 days, day by day."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from schedapp.models import Job, Trend
from schedapp.models.fields import SECOND, from_micros, to_micros
from schedapp.models.queries import summaries
from schedapp.models.summary import SUMMARY_DAYS, Summary, by_day, combined, day_of
from schedapp.timetable.instants import DAY, to_datetime

_MOST_REVISIONS = 500
_BEHIND = timedelta(minutes=15)


@dataclass(frozen=True)
class Figures:
    """Of the runs that ended in a span. Times are in seconds and memory is in bytes."""

    succeeded: int
    failed: int
    missed: bool
    median_duration: float | None
    p95_duration: float | None
    median_lateness: float | None
    p95_lateness: float | None
    peak_memory: int | None


@dataclass(frozen=True)
class DayFigures(Figures):
    day: date


@dataclass(frozen=True)
class RevisionMark:
    number: int
    day: date


@dataclass(frozen=True)
class TrendProblem:
    kind: str
    title: str
    cause: str


@dataclass(frozen=True)
class JobTrends:
    """Days are those of UTC, and one on which no run ended is left out."""

    first_day: date
    last_day: date
    total: Figures
    days: list[DayFigures]
    revisions: list[RevisionMark]
    problems: list[TrendProblem]
    complete: bool  # False while a scheduler has yet to count some runs, as just after an upgrade.


def job_trends(job: Job, now: datetime) -> JobTrends:
    today = day_of(to_micros(now))
    first = today - SUMMARY_DAYS + 1
    start = first * DAY * SECOND
    until = summaries.summarised_until()
    stored = summaries.load_summaries([job.pk], first, today)
    if (moved := summaries.summarised_until()) != until:  # Or a batch that was stored meanwhile could count twice.
        until, stored = moved, summaries.load_summaries([job.pk], first, today)
    latest = summaries.summaries_of(summaries.latest_runs_ended(job.pk, max(until, (start, 0)))).values()
    days = by_day([*stored, *(summary for summary in latest if summary.day <= today)])
    revisions = job.revisions.filter(number__gt=1, created_at__range=(from_micros(start), now)).order_by("-number")
    return JobTrends(
        first_day=_date(first),
        last_day=_date(today),
        total=_figures(combined(days)),
        days=[DayFigures(**vars(_figures(day)), day=_date(day.day)) for day in days],
        revisions=[
            RevisionMark(number, created_at.date())
            for number, created_at in reversed(revisions.values_list("number", "created_at")[:_MOST_REVISIONS])
        ],
        problems=[
            TrendProblem(trend.kind, f"{job} {trend.headline}", trend.cause)
            for trend in Trend.objects.filter(job=job).order_by("-kind")
        ],
        complete=not summaries.runs_ended(until, to_micros(now - _BEHIND), 1, since=start),
    )


def _date(day: int) -> date:
    return to_datetime(day * DAY).date()


def _figures(summary: Summary) -> Figures:
    return Figures(
        succeeded=summary.succeeded,
        failed=summary.failed,
        missed=summary.missed,
        median_duration=summary.durations.percentile(50),
        p95_duration=summary.durations.percentile(95),
        median_lateness=summary.lateness.percentile(50),
        p95_lateness=summary.lateness.percentile(95),
        peak_memory=summary.peak_memory,
    )
