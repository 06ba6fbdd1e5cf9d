"""Lengths of time as systemd and Go write them."""

import re

from schedapp.timetable.durations import LONGEST
from schedapp.timetable.instants import DAY

_SIZES = {
    "ns nsec": 1e-9,
    "us usec µs μs": 1e-6,
    "ms msec": 1e-3,
    "s sec second seconds": 1,
    "m min minute minutes": 60,
    "h hr hour hours": 3600,
    "d day days": DAY,
    "w week weeks": 7 * DAY,
    "M month months": 365.25 * DAY / 12,
    "y year years": 365.25 * DAY,
}
_UNITS = {"": 1, **{spelling: size for spellings, size in _SIZES.items() for spelling in spellings.split()}}
_PART = re.compile(r"\s*([0-9]*\.[0-9]+|[0-9]+)\s*([A-Za-zµμ]*)")


def parse_time_span(text: str) -> float:
    """Return the seconds in a span such as `1h 30min`. A bare number is seconds, and `M` is a month."""
    text = text.strip()
    parts = _PART.findall(text) if len(text) <= 100 else []
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{text[:100]!r} is not a time span; write one such as 90, 15min or 1h 30min")
    seconds = round(sum(float(amount) * _UNITS[unit] for amount, unit in parts), 6)
    if seconds > LONGEST:
        raise ValueError("a time span can be at most 100 years")
    return seconds
