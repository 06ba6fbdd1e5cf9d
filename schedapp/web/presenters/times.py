"""Times and lengths of time, as pages write them."""

from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from django.utils import timezone

_UNITS = [("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)]


def zone_label(local: datetime) -> str:
    """`EDT`, or `UTC+04` where the zone has no abbreviation."""
    name = local.tzname() or "UTC"
    return f"UTC{name}" if name[0] in "+-" else name


def city_of(zone: str) -> str:
    return zone.rpartition("/")[2].replace("_", " ")


def absolute(moment: datetime, style: str = "", zone: tzinfo | None = None) -> str:
    """`Sun 14 Mar 03:00 EDT`, in the display zone. Other years, and seconds other than zero, are written too.

    The style `full` always has the year and the seconds; `time` has no date; `date` has no time.
    """
    local = moment.astimezone(zone or timezone.get_current_timezone())
    clock = local.time().isoformat("seconds" if local.second or style == "full" else "minutes")
    if style == "time":
        return f"{clock} {zone_label(local)}"
    has_year = style in ("full", "date") or local.year != timezone.now().year
    day = day_name(local.date(), has_year)
    return day if style == "date" else f"{day} {clock} {zone_label(local)}"


@lru_cache(maxsize=256)
def day_name(day: date, has_year: bool = False) -> str:
    """`Sun 14 Mar`, or `Sun 14 Mar 2027`."""
    return f"{day:%a} {day.day} {day:%b}{f' {day.year}' if has_year else ''}"


def span(seconds: float) -> str:
    """`3m 20s`, `12m`: the second unit only while it matters. app.js writes them the same way."""
    index = next((index for index, (_, size) in enumerate(_UNITS) if seconds >= size), 3)
    unit, size = _UNITS[index]
    amount = int(seconds // size)
    rest = int(seconds % size // _UNITS[index + 1][1]) if index < 3 and amount < 10 else 0
    return f"{amount}{unit} {rest}{_UNITS[index + 1][0]}" if rest else f"{amount}{unit}"


def relative(moment: datetime, now: datetime) -> str:
    ahead = (moment - now).total_seconds()
    if abs(ahead) < 1:
        return "now"
    return f"in {span(ahead)}" if ahead > 0 else f"{span(-ahead)} ago"


def duration(length: timedelta | float) -> str:
    """`40ms`, `2.5s`, `3m 20s`."""
    seconds = max(0, length.total_seconds() if isinstance(length, timedelta) else length)
    if 0 < seconds < 1:
        return f"{int(seconds * 1000)}ms"
    return f"{round(seconds, 1):g}s" if seconds < 10 else span(seconds)
