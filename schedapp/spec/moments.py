"""Times in requests, as people type them."""

from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from schedapp.spec.problems import InvalidInput
from schedapp.timetable.durations import parse_duration
from schedapp.timetable.instants import to_datetime
from schedapp.timetable.moments import first_instant, last_instant, parse_moment
from schedapp.timetable.zones import get_zone


def read_moment(
    text: str, field: str, zone: ZoneInfo, *, after: datetime | None = None, is_end: bool = False
) -> datetime:
    """Read a time. With `after`, a duration from then will do too. With `is_end`, a date alone includes that day."""
    try:
        return to_datetime((last_instant if is_end else first_instant)(parse_moment(text), zone))
    except ValueError as error:
        if after and not text.strip().isdigit():
            with suppress(ValueError):
                return after + timedelta(seconds=parse_duration(text))
        raise InvalidInput(f"{error}{', or a duration such as 2h' if after else ''}", field) from None


def read_last(text: str, field: str, now: datetime) -> datetime:
    """Return the start of a range such as "the last 7d"."""
    try:
        return now - timedelta(seconds=min(parse_duration(text), now.timestamp()))
    except ValueError as error:
        raise InvalidInput(str(error), field) from None


def machine_zone() -> str | None:
    from tzlocal import get_localzone_name

    try:
        return get_zone(get_localzone_name() or "UTC").key
    except (LookupError, ValueError, OSError):
        return None
