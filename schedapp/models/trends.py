"""Finds the jobs that a revision has slowed, and those that are growing too long for their schedule.

A false alarm costs more than a late one, so each rule asks for several independent kinds of evidence.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import combinations, groupby, islice, pairwise
from math import sqrt
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from schedapp.models.fields import to_micros
from schedapp.models.job import Job
from schedapp.models.queries.summaries import load_summaries
from schedapp.models.summary import SUMMARY_DAYS, Summary, Trend, by_day, combined, day_of
from schedapp.models.trigger import Trigger
from schedapp.timetable.durations import format_duration
from schedapp.timetable.instants import to_instant

SLOWER, OUTGROWING = "slower", "outgrowing"
_RUNS_BEFORE, _RUNS_AFTER, _DAYS_BEFORE = 7, 5, 14
_LEAST_RATIO, _LEAST_SECONDS = 2, 5
_NOTICE_DAYS = 14  # A job may be slower on purpose, so this is not a problem for ever.
_FEWEST_DAYS, _MOST_DAYS, _LEAST_SPAN = 12, 28, 14
_LEAST_AGREEMENT = 0.65  # Kendall's tau.
_HORIZON_DAYS = 42
_FIRES_COMPARED, _MOST_TRIGGERS = 50, 20
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

Point = tuple[int, float]  # A day and its median duration.


class Slowdown(NamedTuple):
    revision: int
    before: float
    after: float


class Growth(NamedTuple):
    seconds: float  # On the last day that it ran.
    per_day: float
    day: int


def find_trends(job_ids: list[int], now: datetime) -> list[Trend]:
    """Return unsaved trends."""
    today, found = day_of(to_micros(now)), []
    for job_id, group in groupby(load_summaries(job_ids, today - SUMMARY_DAYS, today), attrgetter("job_id")):
        timed = [summary for summary in group if summary.durations]
        if slowdown := find_slowdown(timed, today):
            found.append(_slower(job_id, slowdown))
        growth = find_growth([(day.day, _median([day])) for day in by_day(timed)], today)
        if growth and (trend := _outgrowing(job_id, growth, today, now)):
            found.append(trend)
    live = Job.objects.live().filter(pk__in=[trend.job_id for trend in found])
    versions = dict(live.values_list("pk", "version")) if found else {}
    for trend in found:
        trend.job_version, trend.judged_at = versions.get(trend.job_id, 0), now
    return [trend for trend in found if trend.job_id in versions]


def find_slowdown(summaries: Sequence[Summary], today: int) -> Slowdown | None:
    """Return the latest revision at which the duration jumped, if it is still as long. Each summary has durations."""
    first_days = {summary.revision: summary.day for summary in reversed(summaries)}
    for revision, day in sorted(first_days.items(), reverse=True)[:-1]:
        since = [summary for summary in summaries if summary.revision >= revision and summary.day >= day]
        earlier = [summary for summary in summaries if summary.revision < revision and summary.day <= day]
        first = _enough(since, _RUNS_AFTER)
        if first and first[-1].day < today - _NOTICE_DAYS:
            return None
        if not first or not (baseline := _enough(earlier[::-1], _RUNS_BEFORE, _DAYS_BEFORE)):
            continue
        before, latest = _median(baseline), _median(_enough(since[::-1], _RUNS_AFTER))
        slow_from = max(before * _LEAST_RATIO, before + _LEAST_SECONDS)
        if min(_median(first), latest) < slow_from:
            continue
        # The jump came with this revision, and nearly every run since is longer than nearly every run before.
        is_at_revision = _median(earlier[-1:]) < sqrt(before * _median(first)) < _median(since[:1])
        if is_at_revision and _percentile(first, 10) > _percentile(baseline, 95):
            return Slowdown(revision, before, latest)
    return None


def find_growth(history: Sequence[Point], today: int) -> Growth | None:
    """Return the line that the latest days follow, if they rise steadily."""
    points, earlier = history[-_MOST_DAYS:], sorted(seconds for _, seconds in history[:-_MOST_DAYS])
    if len(points) < _FEWEST_DAYS or (span := points[-1][0] - points[0][0]) < _LEAST_SPAN:
        return None
    last_day, slopes = points[-1][0], _slopes(points)
    agreement = sum((slope > 0) - (slope < 0) for slope in slopes) / len(slopes)
    if agreement < _LEAST_AGREEMENT or today - last_day > max(7, span / 4):
        return None
    per_day = median(slopes)  # Theil and Sen's line, which odd days do not move.
    projected = [seconds + per_day * (last_day - day) for day, seconds in points]
    level, rise, third = median(projected), per_day * span, len(points) // 3
    thirds = points[:third], points[third:-third], points[-third:]
    is_steady = all(median(_slopes(part)) > per_day / 4 for part in thirds)  # Not one step.
    is_clear = rise > max(level / 10, 6 * median(abs(seconds - level) for seconds in projected))
    is_ongoing = median(projected[-3:]) > level - rise / 4
    is_new = len(earlier) < 2 or level > earlier[-2] * 1.1  # Not a cycle, as of work for the month so far.
    return Growth(level, per_day, last_day) if is_steady and is_clear and is_ongoing and is_new else None


def _slopes(points: Sequence[Point]) -> list[float]:
    return [(later - seconds) / (next_day - day) for (day, seconds), (next_day, later) in combinations(points, 2)]


def _enough(summaries: Sequence[Summary], runs: int, days: int = 1) -> Sequence[Summary]:
    """Return the first that hold so many runs, and no fewer than `days` if there are that many; or else none."""
    for count, summary in enumerate(summaries, 1):
        if (runs := runs - len(summary.durations)) <= 0:
            return summaries[: max(count, days)]
    return []


def _percentile(summaries: Sequence[Summary], percent: int) -> float:
    return combined(summaries).durations.percentile(percent) or 0


def _median(summaries: Sequence[Summary]) -> float:
    return _percentile(summaries, 50)


def _slower(job_id: int, slowdown: Slowdown) -> Trend:
    times = round(slowdown.after / max(slowdown.before, 0.001))
    headline = f"is {_in_words(times)} times slower since revision {slowdown.revision}"
    cause = f"It used to take about {_rounded(slowdown.before)}, and now takes about {_rounded(slowdown.after)}."
    return Trend(job_id=job_id, kind=SLOWER, headline=headline, cause=cause)


def _outgrowing(job_id: int, growth: Growth, today: int, now: datetime) -> Trend | None:
    if not (interval := _shortest_interval(job_id, now)):
        return None
    days = (interval - growth.seconds) / growth.per_day - (today - growth.day)
    if days > _HORIZON_DAYS:
        return None
    when = f"about {_in_words(round(days / 7))} weeks" if days > 10.5 else "about a week" if days > 4 else "a few days"
    headline = f"will outgrow its interval in {when}" if growth.seconds < interval else "has outgrown its interval"
    cause = (
        f"It takes about {_rounded(growth.seconds)}, which grows by {_rounded(growth.per_day * 7)} a week, "
        f"and its runs are due {format_duration(interval)} apart."
    )
    return Trend(job_id=job_id, kind=OUTGROWING, headline=headline, cause=cause)


def _shortest_interval(job_id: int, now: datetime) -> int | None:
    triggers = Trigger.objects.filter(job=job_id, next_fire_at__isnull=False).select_related("schedule")
    tables = [trigger.timing().table for trigger in triggers.order_by("pk")[:_MOST_TRIGGERS] if trigger.is_readable()]
    fires = (islice(table.instants(to_instant(now)), _FIRES_COMPARED) for table in tables)
    return min((following - due for dues in fires for due, following in pairwise(dues)), default=None)


def _in_words(number: int) -> str:
    return _NUMBERS[number - 2] if number - 2 < len(_NUMBERS) else f"{number:,}"


def _rounded(seconds: float) -> str:
    if seconds >= 600:
        return format_duration(round(seconds / 60) * 60)
    return format_duration(round(seconds) if seconds >= 10 else float(f"{seconds:.2g}"))
