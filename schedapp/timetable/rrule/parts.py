"""Reads the text of an RFC 5545 recurrence rule."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

from schedapp.timetable.cron.pattern import MAX_EXPRESSION_LENGTH
from schedapp.timetable.days import SEARCH_YEARS
from schedapp.timetable.instants import DAY
from schedapp.timetable.moments import parse_moment

# The longest that one period can be, in seconds.
FREQUENCIES = {
    "SECONDLY": 1,
    "MINUTELY": 60,
    "HOURLY": 3600,
    "DAILY": DAY,
    "WEEKLY": 7 * DAY,
    "MONTHLY": 31 * DAY,
    "YEARLY": 366 * DAY,
}
DAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_RANGES = {
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_RANGES)
_NOT_WITH = {
    "BYMONTHDAY": {"WEEKLY"},
    "BYYEARDAY": {"DAILY", "WEEKLY", "MONTHLY"},
    "BYWEEKNO": set(FREQUENCIES) - {"YEARLY"},
}
_START = re.compile(r"DTSTART(?:;VALUE=[A-Z-]+)?(?:;TZID=\"?([^:\"\s]+)\"?)?[:=]([0-9TZ]+);?", re.IGNORECASE)
_EXAMPLE = "FREQ=WEEKLY;BYDAY=MO;BYHOUR=9"


@dataclass(frozen=True, slots=True)
class RuleParts:
    """A BY part that was not given is empty."""

    freq: str
    interval: int
    count: int | None
    until: date | datetime | None
    week_start: int  # Monday is 0.
    weekdays: tuple[tuple[int, int], ...]  # The weekday, and which one of the month or year: 0 for all.
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    months: tuple[int, ...]
    month_days: tuple[int, ...]
    year_days: tuple[int, ...]
    weeks: tuple[int, ...]
    positions: tuple[int, ...]

    @property
    def period(self) -> int:
        return FREQUENCIES[self.freq]

    @property
    def takes_day_from_start(self) -> bool:
        return self.period > DAY and not (self.weekdays or self.month_days or self.year_days or self.weeks)


def split_start(text: str) -> tuple[str, str | None, str | None]:
    """A rule as calendar programs write it, taken apart: the rule, its DTSTART, and that time's zone."""
    if len(text) > MAX_EXPRESSION_LENGTH or not (found := _START.search(text)):
        return text, None, None
    start, zone = found[2].upper(), found[1]
    return _START.sub("", text, count=1), start.removesuffix("Z"), "UTC" if start.endswith("Z") else zone


def tidy_rrule(text: str) -> str:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"a rule can be at most {MAX_EXPRESSION_LENGTH:,} characters")
    return "".join(text.upper().split()).removeprefix("RRULE:").strip(";")


def with_parts(rule: str, **changed: str | None) -> str:
    """A tidy rule with these parts set, or removed if None."""
    parts = dict(part.partition("=")[::2] for part in rule.split(";") if part) | changed
    return ";".join(f"{name}={value}" for name, value in parts.items() if value)


def with_lists(rule: str, lists: Mapping[str, Iterable[object]]) -> str:
    """A tidy rule with these BY parts set, or removed if empty."""
    return with_parts(rule, **{name: ",".join(map(str, values)) for name, values in lists.items()})


@lru_cache(maxsize=16_384)
def parse_rrule(text: str) -> RuleParts:
    given: dict[str, str] = {}
    for part in filter(None, tidy_rrule(text).split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS or not value:
            raise ValueError(f"{part[:40]!r} is not a part of a rule; write NAME=VALUE with {', '.join(_PARTS)}")
        if name in given:
            raise ValueError(f"{name} is given twice; give one rule, and list values with commas")
        given[name] = value
    if (freq := given.get("FREQ", "")) not in FREQUENCIES:
        raise ValueError(f"FREQ must be one of {', '.join(FREQUENCIES)}, as in {_EXAMPLE}")
    for name in given:
        if freq in _NOT_WITH.get(name, ()):
            raise ValueError(f"{name} cannot be used with FREQ={freq}")
    if "COUNT" in given and "UNTIL" in given:
        raise ValueError("give COUNT or UNTIL, not both")
    if given.get("WKST", "MO") not in DAY_CODES:
        raise ValueError(f"WKST must be one of {', '.join(DAY_CODES)}")
    return RuleParts(
        freq=freq,
        interval=_number("INTERVAL", given.get("INTERVAL", "1"), 1, SEARCH_YEARS * 365 * DAY // FREQUENCIES[freq]),
        count=_number("COUNT", given["COUNT"], 1, 1_000_000_000) if "COUNT" in given else None,
        until=_until(given["UNTIL"]) if "UNTIL" in given else None,
        week_start=DAY_CODES.index(given.get("WKST", "MO")),
        weekdays=_weekdays(given),
        seconds=_numbers("BYSECOND", given),
        minutes=_numbers("BYMINUTE", given),
        hours=_numbers("BYHOUR", given),
        months=_numbers("BYMONTH", given),
        month_days=_numbers("BYMONTHDAY", given),
        year_days=_numbers("BYYEARDAY", given),
        weeks=_numbers("BYWEEKNO", given),
        positions=_numbers("BYSETPOS", given),
    )


def _number(name: str, text: str, low: int, high: int) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,12}", text) or not low <= int(text) <= high or (low and not int(text)):
        allowed = f"1 to {high}, or -1 to {low} from the end" if low < 0 else f"{low} to {high:,}"
        raise ValueError(f"{name} cannot be {text[:20]!r}; use {allowed}")
    return int(text)


def _numbers(name: str, given: dict[str, str]) -> tuple[int, ...]:
    text = given.get(name)
    return tuple(sorted({_number(name, item, *_RANGES[name]) for item in text.split(",")})) if text else ()


def _until(text: str) -> date | datetime:
    try:
        return parse_moment(text)
    except ValueError:
        raise ValueError(f"UNTIL cannot be {text[:30]!r}; write 20271231 or 20271231T170000Z") from None


def _weekdays(given: dict[str, str]) -> tuple[tuple[int, int], ...]:
    found, most = set(), 5 if given["FREQ"] == "MONTHLY" or "BYMONTH" in given else 53
    for item in given["BYDAY"].split(",") if "BYDAY" in given else ():
        nth, code = item[:-2], item[-2:]
        if code not in DAY_CODES or nth[-1:].isalpha():
            raise ValueError(f"BYDAY cannot be {item[:20]!r}; use {', '.join(DAY_CODES)}, or 1MO for a first Monday")
        if nth and (given["FREQ"] not in ("MONTHLY", "YEARLY") or "BYWEEKNO" in given):
            raise ValueError(f"a numbered BYDAY such as {item[:20]} needs FREQ=MONTHLY or YEARLY, without BYWEEKNO")
        found.add((DAY_CODES.index(code), _number("the number in BYDAY", nth, -most, most) if nth else 0))
    return tuple(sorted(found))
