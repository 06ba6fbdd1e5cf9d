"""systemd's calendar events, the values of `OnCalendar=`. The grammar is in systemd.time(7)."""

import re
from typing import Any

from schedapp.timetable.cron import fields
from schedapp.timetable.cron.fields import Field
from schedapp.timetable.cron.pattern import MAX_EXPRESSION_LENGTH
from schedapp.timetable.foreign.matches import Matches, Values, schedules_for
from schedapp.timetable.instants import to_datetime
from schedapp.timetable.wording import WEEKDAYS
from schedapp.timetable.zones import zone_names

SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:00",
    "daily": "00:00",
    "weekly": "Mon",
    "monthly": "*-01",
    "quarterly": "01,04,07,10-01",
    **dict.fromkeys(("semiannually", "semi-annually", "biannually", "bi-annually"), "01,07-01"),
    **dict.fromkeys(("yearly", "annually", "anually"), "01-01"),
}
_WEEKDAYS = {name.lower(): number for number, day in enumerate(WEEKDAYS) for name in (day, day[:3])}
_YEAR = Field("year", 1970, 2199)
_DAY = Field("day", 1, 31)
_DAY_FROM_END = Field("day from the month's end", 1, 28)
_DATE = re.compile(r"(?:([^-~:]+)-)?([^-~:]+)([-~])([^-~:]+)")
_ITEM = re.compile(r"([0-9]+)(?:\.\.([0-9]+))?(?:/([0-9]+))?")


def from_on_calendar(text: str, keep_clock_rule: bool = False) -> list[dict[str, Any]]:
    """Return the keys of the schedules that together fire when the event does. There is nearly always just one.

    They have a `timezone` only if the event names one; systemd otherwise uses its machine's. With `keep_clock_rule`
    they also meet clock changes as systemd does, which passes over a skipped time and never repeats an hour.
    """
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"a calendar event can be at most {MAX_EXPRESSION_LENGTH:,} characters")
    words = text.split()
    zone = zone_names().get(words[-1].lower()) if len(words) > 1 else None
    if zone:
        words.pop()
    if len(words) == 1 and re.fullmatch(r"@[0-9]{1,10}", words[0]):
        return [{"at": to_datetime(int(words[0][1:])).isoformat()}]
    keys = ({"timezone": zone} if zone else {}) | ({"on_gap": "skip"} if keep_clock_rule else {})
    matches = _matches(SHORTHANDS.get(" ".join(words).lower(), "").split() or words)
    return [schedule | keys for schedule in schedules_for(matches, fixed_time=keep_clock_rule)]


def _matches(words: list[str]) -> Matches:
    if not words:
        raise ValueError("the calendar event is empty; write one such as Mon..Fri 09:00")
    weekdays = _weekdays(words.pop(0)) if words[0][0].isalpha() else None
    date = _DATE.fullmatch(words[0]) if words else None
    year, month, mark, day = date.groups("*") if date else ("*", "*", "-", "*")
    time, *rest = words[bool(date) :] or ["0:0"]
    if rest:
        raise ValueError(f"{rest[0][:40]!r} is not a time zone, and nothing else may follow the time")
    if time.count(":") not in (1, 2):
        raise ValueError(f"{time[:40]!r} is not a date such as *-*-01, a time such as 09:00, or a time zone")
    hour, minute, second, *_ = *time.split(":"), "0"
    second = re.sub(r"(?<=[0-9])\.0+(?![0-9])", "", second)
    if re.search(r"[0-9]\.[0-9]", second):
        raise ValueError("a schedule cannot fire at a fraction of a second; use whole seconds")
    return Matches(
        seconds=_values(second, fields.SECOND),
        minutes=_values(minute, fields.MINUTE),
        hours=_values(hour, fields.HOUR),
        days=_values(day, _DAY if mark == "-" else _DAY_FROM_END),
        months=_values(month, fields.MONTH),
        years=_values(year, _YEAR),
        weekdays=weekdays,
    )


def _weekdays(text: str) -> Values:
    found: set[int] = set()
    for item in text.lower().removesuffix(",").split(","):
        names = re.split(r"\.\.|-", item, maxsplit=1)
        if not all(name in _WEEKDAYS for name in names):
            raise ValueError(f"{item[:40]!r} is not a weekday such as Mon or Mon..Fri, or a word such as daily")
        first, last = _WEEKDAYS[names[0]], _WEEKDAYS[names[-1]]
        if first > last:
            raise ValueError(f"the range {item} runs backwards; systemd's week goes from Mon to Sun")
        found.update(range(first, last + 1))
    return tuple(sorted(found)) if len(found) < 7 else None


def _values(text: str, field: Field) -> Values:
    if text == "*":
        return None
    found = {value for item in text.split(",") for value in _item(item, field)}
    if field is _DAY_FROM_END:
        return tuple(sorted(-day for day in found))
    return tuple(sorted(found)) if len(found) <= field.high - field.low else None


def _item(text: str, field: Field) -> range:
    parts = _ITEM.fullmatch(text)
    if not parts or int(parts[3] or 1) == 0:
        raise ValueError(f"{text[:40]!r} is not a valid {field.name}; write *, a number, 1..5 or 1/2")
    first, step = _number(parts[1], field), int(parts[3] or 1)
    if parts[2]:
        if (last := _number(parts[2], field)) < first:
            raise ValueError(f"the {field.name} range {text} runs backwards")
        return range(first, last + 1, step)
    if not parts[3]:
        return range(first, first + 1)
    return range(first, 0, -step) if field is _DAY_FROM_END else range(first, field.high + 1, step)


def _number(text: str, field: Field) -> int:
    if field is _YEAR and int(text) < 100:
        return int(text) + (2000 if int(text) < 70 else 1900)
    return field.value(text)
