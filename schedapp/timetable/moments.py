"""Typed dates and times as instants. One without an offset is read on a zone's clock."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from schedapp.timetable.dates import read_date
from schedapp.timetable.days import to_day
from schedapp.timetable.instants import DAY, LAST_YEAR, to_instant
from schedapp.timetable.zones import first_reached

_DAYS_AHEAD = {"today": 0, "yesterday": -1, "tomorrow": 1}


def parse_moment(value: object) -> date | datetime:
    """Read a date or a time as `read_date` does, within the years that a schedule can reach."""
    moment = read_date(value)
    if not 1970 <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year must be from 1970 to {LAST_YEAR}")
    return moment


def named_day(word: object, today: date) -> date | None:
    ahead = _DAYS_AHEAD.get(str(word).strip().lower())
    return None if ahead is None else today + timedelta(ahead)


def wall_time(moment: date | datetime) -> int:
    if isinstance(moment, datetime):
        return to_instant(moment.replace(tzinfo=UTC))
    return to_day(moment) * DAY


def wall_time_in(moment: date | datetime, zone: ZoneInfo) -> int:
    """Like `wall_time`, but a moment with an offset is first converted to the zone."""
    return wall_time(moment.astimezone(zone) if isinstance(moment, datetime) and moment.tzinfo else moment)


def first_instant(moment: date | datetime, zone: ZoneInfo) -> int:
    if isinstance(moment, datetime) and moment.tzinfo:
        return to_instant(moment)
    return first_reached(zone, wall_time(moment))


def last_instant(moment: date | datetime, zone: ZoneInfo) -> int:
    """Like `first_instant`, but a date alone includes that whole day."""
    if isinstance(moment, datetime):
        return first_instant(moment, zone)
    return first_reached(zone, wall_time(moment) + DAY) - 1
