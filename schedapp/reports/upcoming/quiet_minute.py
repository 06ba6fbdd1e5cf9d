"""Suggests a minute of the hour at which less else is running."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from schedapp.reports.upcoming.forecast import Forecast, forecast
from schedapp.reports.upcoming.planned import definitions_version
from schedapp.spec.schedule import ONCE, ScheduleSpec
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.instants import DAY, to_datetime, to_instant
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted

_FEWEST_OTHERS = 2
_KEPT_SECONDS = 300


@dataclass(frozen=True)
class Quieter:
    cron: str
    minute: int
    message: str


def quieter_minute(
    spec: ScheduleSpec, table: Timetable, now: datetime, trigger_id: int | None = None
) -> Quieter | None:
    """For a cron expression with one minute, suggest another minute of the same hours that is at most half as busy.

    It looks at a week of fires. `trigger_id` is the trigger being edited, whose runs and followers do not count.
    """
    if not spec.cron or spec.cron == ONCE or len((pattern := parse_cron(spec.cron)).minutes) > 1:
        return None
    instant, [minute] = to_instant(now), pattern.minutes
    # Whole hours only, so that every minute is judged on the same fires.
    if (first := table.next_after(instant + 3600)) is None:
        return None
    start = instant // 3600 * 3600 if first < instant + 6 * DAY else first // DAY * DAY - DAY
    load = _week(start, instant // _KEPT_SECONDS, trigger_id, definitions_version())
    hours, due = [], first
    while due and (index := (due - load.start) // 60 - minute) + 60 <= len(load.running):
        hours.append(load.running[index : index + 60])
        due = table.next_after(due // 60 * 60 + 59) or 0
    peaks = [max(column) for column in zip(*hours, strict=True)]
    if not peaks or peaks[minute] < _FEWEST_OTHERS:
        return None
    best = min(range(60), key=lambda other: (peaks[other], other < minute, abs(other - minute)))
    if peaks[best] * 2 > peaks[minute]:
        return None
    fields = list(pattern.fields)
    fields[1 if len(fields) > 5 else 0] = str(best)
    then = f"at most {counted(peaks[best], 'other')}" if peaks[best] else "nothing else"
    message = f"This starts alongside up to {peaks[minute]:,} other runs. At minute {best}, it meets {then}."
    return Quieter(" ".join(fields), best, message)


@lru_cache(maxsize=16)
def _week(start: int, period: int, without: int | None, version: object) -> Forecast:
    """This is cached, because the editor asks at every pause in typing."""
    return forecast(to_datetime(period * _KEPT_SECONDS), start, start + 7 * DAY, without=without)
