"""The one reader of typed dates, for files, forms, the API and commands.

dateutil knows the spellings, but it guesses at whatever is missing or unclear. Every such guess is refused here.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from unicodedata import normalize

from schedapp.timetable.wording import WEEKDAY_KEYS, WEEKDAYS

_LONGEST = 100
_EXAMPLES = "write 2027-03-14, 14 Mar 2027 09:30 or 2027-03-14T09:30Z"
_INCOMPLETE = "it needs a day, a month and a year of four digits"
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
# Python's own reader is looser: it takes `09.30` for a fraction of a second, and `2027-03-14+02:00` for two o'clock.
_ISO = re.compile(r"[\dW-]{7,10}([T _]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?(Z|[+-][\d:.]+)?)?")
_TIME = re.compile(r"(?<![\d:+-])\d\d?(?::\d\d| ?[AP]\.?M\b)")
_WEEKDAY = re.compile(rf"\b({'|'.join(WEEKDAY_KEYS)})", re.IGNORECASE)
# dateutil fills in what is missing from a default, so a date is complete if these two give the same one.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


class AmbiguousDate(ValueError):
    """Either number could be the day, as in 03/04/2028."""


def read_date(value: object) -> date | datetime:
    """Return a date, or a datetime that may lack an offset. Raises `ValueError` unless there is just one reading."""
    typed = value.isoformat() if isinstance(value, date) else str(value).strip()
    if _ISO.fullmatch(text := typed.upper()):  # Stored dates take this path, and never load dateutil.
        with suppress(ValueError):
            return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    try:
        first, *others = _readings(plain_spelling(text))
    except (ValueError, ArithmeticError) as error:
        cause = "" if "format" in str(error) else f" ({str(error).partition(': ')[0]})"
        raise ValueError(f"{typed[:60]!r} is not a date or time{cause}; {_EXAMPLES}") from None
    if others:
        choices = " or ".join(f"{day:%Y-%m-%d} for {day.day} {day:%B}" for day in (first, *others))
        raise AmbiguousDate(f"{typed[:60]!r} is ambiguous; write {choices}")
    return first


def plain_spelling(text: str) -> str:
    """Replace the dashes, spaces and full-width digits that come with pasted text."""
    return normalize("NFKC", text).translate(_DASHES)


def _readings(text: str) -> list[date]:
    if len(text) > _LONGEST or not re.search(r"\d{4}", text):
        raise ValueError(_INCOMPLETE)
    from dateutil.parser import parse

    text = re.sub(r"(UTC|GMT) ?(?=[+-]\d)", "", text)  # dateutil would take UTC+2 for two hours behind, as POSIX does.
    text = text.replace(" ON ", " ")  # After a time, it would be taken for a zone.
    moment, again = (parse(text, default=default, tzinfos=_offset) for default in _DEFAULTS)
    if moment.date() != again.date() or f"{moment.year:04}" not in text:
        raise ValueError(_INCOMPLETE)
    times = len(_TIME.findall(text))
    if times > 1 or (not times and (moment.time() != time() or moment.tzinfo)):
        raise ValueError("its time is unclear")
    moments = {moment}
    if not re.match(r"\D*\d{4}", text):  # Nobody writes the year, then the day, then the month.
        moments.add(parse(text, dayfirst=True, tzinfos=_offset))
    if len(moments) == 1 and (named := _WEEKDAY.search(text)) and named[1].lower() != WEEKDAY_KEYS[moment.weekday()]:
        raise ValueError(f"that day is a {WEEKDAYS[moment.weekday()]}")
    return [found if times else found.date() for found in sorted(moments)]


def _offset(name: str | None, seconds: int | None) -> timezone | None:
    """Stand in for dateutil's reading of zones, which ignores a name that this machine does not use."""
    if seconds is not None:
        return timezone(timedelta(seconds=seconds)) if seconds else UTC
    if name:
        raise ValueError(f"{name} is not an offset such as +02:00")
    return None
