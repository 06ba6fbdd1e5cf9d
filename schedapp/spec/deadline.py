"""A trigger's `deadline`: a time of day, or a duration after the due time."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator

from schedapp.spec.conditions import seconds_of_day, time_of_day
from schedapp.timetable.durations import format_duration, parse_duration
from schedapp.timetable.instants import DAY, to_datetime, to_instant
from schedapp.timetable.zones import first_reached, get_zone, stretch_at, wall_of

_ADVICE = 'write a time of day on the 24-hour clock, such as "06:00", or a time after the due time, such as 2h'


def _read(value: object) -> str:
    text = str(value).strip()
    if ":" in text:
        return time_of_day(text)
    with suppress(ValueError):
        # A bare number is refused: `6` and `0600` are likelier to mean six o'clock than seconds.
        if text[-1:].isalpha() and (seconds := parse_duration(text)):
            return format_duration(seconds)
    raise ValueError(f"{text[:60]!r} is not a deadline; {_ADVICE}")


Deadline = Annotated[str, BeforeValidator(_read)]


def describe_deadline(deadline: str, timezone: str) -> str:
    return f"{deadline} {timezone}" if ":" in deadline else f"{deadline} after the due time"


def deadline_after(deadline: str, timezone: str, due: datetime) -> datetime:
    """Return the moment by which the run of this due time should have succeeded."""
    if ":" not in deadline:
        return due + timedelta(seconds=parse_duration(deadline))
    return to_datetime(_next_showing(seconds_of_day(deadline), get_zone(timezone), to_instant(due)))


def last_due_before(deadline: str, timezone: str, moment: datetime) -> datetime:
    """Return a time such that due times after it have deadlines after `moment`. It is as early as is easy to tell."""
    if ":" not in deadline:
        return moment - timedelta(seconds=parse_duration(deadline))
    due = moment - timedelta(days=3)
    while (passed := deadline_after(deadline, timezone, due)) <= moment:
        due = passed
    return due


def _next_showing(time: int, zone: ZoneInfo, due: int) -> int:
    """Return the first instant after `due` at which the zone's clock reaches this second of the day."""
    now_showing, stretch = wall_of(due, zone), stretch_at(zone, due)
    # A due time that a clock change has put off must not thereby gain a whole day.
    skipped = stretch.gap if due == stretch.start else 0
    since = now_showing - skipped
    wall = since + (time - since - 1) % DAY + 1
    if wall <= now_showing:
        return due + wall - since
    reached = first_reached(zone, wall)
    return reached if reached > due else due + wall - now_showing  # It is due in the second pass of a repeated hour.
