"""Dates and times as people type them. One without an offset is read on a zone's clock."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from schedapp.timetable.days import to_day
from schedapp.timetable.instants import DAY, LAST_YEAR, to_instant
from schedapp.timetable.zones import first_reached

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|\s+)(\d\d?)(:\d\d.*))?", re.ASCII)


def parse_moment(value: object) -> date | datetime:
    """A date, or a datetime that may lack an offset. The year must come first: 01/02/2027 is ambiguous."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip().upper()
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = match.groups()
        text = f"{year}-{month:0>2}-{day:0>2}"
        text += f"T{hour:0>2}{rest.replace(' ', '').replace('UTC', 'Z')}" if hour else ""
    try:
        moment = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError as error:
        cause = f" ({error})" if match and "isoformat" not in str(error) else ""
        raise ValueError(
            f"{str(value)[:60]!r} is not a date or time{cause}; write 2027-03-14, 2027-03-14 09:30 or 2027-03-14T09:30Z"
        ) from None
    if not 1970 <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year must be from 1970 to {LAST_YEAR}")
    return moment


def wall_time(moment: date | datetime) -> int:
    if isinstance(moment, datetime):
        return to_instant(moment.replace(tzinfo=UTC))
    return to_day(moment) * DAY


def first_instant(moment: date | datetime, zone: ZoneInfo) -> int:
    if isinstance(moment, datetime) and moment.tzinfo:
        return to_instant(moment)
    return first_reached(zone, wall_time(moment))


def last_instant(moment: date | datetime, zone: ZoneInfo) -> int:
    """Like `first_instant`, but a date alone includes that whole day."""
    if isinstance(moment, datetime):
        return first_instant(moment, zone)
    return first_reached(zone, wall_time(moment) + DAY) - 1
