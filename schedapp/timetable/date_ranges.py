"""Splits a line such as `2027-01-10 - 2027-02-20 Freeze` into its dates and its name."""

import re
from contextlib import suppress
from typing import NamedTuple

from schedapp.timetable.dates import AmbiguousDate, plain_spelling, read_date
from schedapp.timetable.wording import MONTH_NAMES

# A date ends with its year or, if it starts with its year, two parts later. `read_date` says what it means.
_DATE = r"(\d{4}[-/. ]\w{1,9}[-/. ]\d\d?|\d{8}|.{3,30}?(?<!\d)\d{4})(?!\d)"
_UNTIL = r"(?:to|until|till?|through|thru)\b"
_MONTH = rf"(?:{'|'.join(f'{name}|{name[:3]}' for name in MONTH_NAMES)}|sept)\b"
_FIRST = re.compile(rf"(?:from )?{_DATE}", re.IGNORECASE)
_LAST = re.compile(rf" ?(?:\.\.+|-+>?|[~/→…]|{_UNTIL})? ?{_DATE}", re.IGNORECASE)
_TIME = re.compile(r"(T| | at )\d\d?(:\d\d| ?[ap]m\b)", re.IGNORECASE)
# Text that may be the rest of the range. Taking it for a name would leave those days out of it.
_LIKE_DATES = re.compile(
    rf"^\.\.|^\W*(\d|{_UNTIL}|for \d)"
    rf"|\d[-/]\d+[-/]\d|\d\.\d+\.\d{{4}}|\b{_MONTH}\.? \d\d?\b|\b\d\d?(st|nd|rd|th)? {_MONTH}",
    re.IGNORECASE,
)
_QUOTED_NAME = re.compile(r'([^"“]*)["“](.*)["”]', re.DOTALL)
_ADVICE = 'write both dates in full, as in 2027-12-20..2027-12-31, and put a name like this one in "quotes"'


class DateRange(NamedTuple):
    first: str  # As typed.
    last: str | None
    name: str


def split_range(line: str) -> DateRange:
    """Read a date or a range, and then any name. Raises `ValueError` if the name could be part of the range."""
    line = " ".join(line[:1000].split())
    quoted = _QUOTED_NAME.fullmatch(line)
    text = quoted[1] if quoted else line
    # Replacing letter for letter keeps the positions, so that the name can be taken as it was typed.
    plain = "".join(simpler if len(simpler := plain_spelling(letter)) == 1 else letter for letter in text)
    if not (first := _FIRST.match(plain)):
        return DateRange(line, None, "")
    last = _LAST.match(plain, first.end())
    if last and not _is_date(last[1]):
        last = None
    end = (last or first).end()
    if _TIME.match(plain, end):
        raise ValueError("a calendar excludes whole days; leave out the time, or use a maintenance pause")
    if _LIKE_DATES.search(plain[end:]):
        raise ValueError(f"{text[end:].strip()[:60]!r} could be dates or a name; {_ADVICE}")
    name = line[end:].lstrip(" ,;:-–—")
    if quoted and name == line[len(text) :]:
        name = quoted[2]
    return DateRange(first[1], last[1] if last else None, name)


def join_range(first: str, last: str | None, name: str) -> str:
    """Return the line that `split_range` reads back."""
    dates = f"{first}..{last}" if last else first
    with suppress(ValueError):
        if split_range(line := f"{dates} {name}".strip()) == (first, last, name):
            return line
    return f'{dates} "{name}"'


def _is_date(text: str) -> bool:
    try:
        read_date(text)
    except ValueError as error:
        return isinstance(error, AmbiguousDate)
    return True
