"""Lengths of time as people write and read them."""

import re

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SPELLINGS = {
    **{spelling: size for unit, size in _UNITS.items() for spelling in (unit[0], unit, unit + "s")},
    "hr": 3600,
    "hrs": 3600,
    "min": 60,
    "mins": 60,
    "sec": 1,
    "secs": 1,
    "ms": 0.001,
    "": 1,
}
_PART = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+|$) *", re.ASCII)
LONGEST = 36_600 * 86_400


def parse_duration(value: object) -> float:
    """Seconds, from a number or from text such as `90s`, `10m` or `1h30m`."""
    text = str(value).strip().lower()
    parts = _PART.findall(text) if len(text) <= 100 else []
    has_bare_tail = len(parts) > 1 and not parts[-1][1]
    if not parts or has_bare_tail or _PART.sub("", text) or any(unit not in _SPELLINGS for _, unit in parts):
        raise ValueError(f"{text[:100]!r} is not a duration; write seconds, or text such as 90s, 10m, 1h30m or 2d")
    seconds = round(sum(float(amount) * _SPELLINGS[unit] for amount, unit in parts), 3)
    if seconds > LONGEST:
        raise ValueError("a duration can be at most 100 years")
    return seconds


def _split(seconds: float) -> list[tuple[float, str]]:
    parts = []
    for unit in ("day", "hour", "minute"):
        amount, seconds = divmod(seconds, _UNITS[unit])
        parts.append((amount, unit))
    return [part for part in [*parts, (round(seconds, 3), "second")] if part[0]] or [(0, "second")]


def format_duration(seconds: float) -> str:
    """The short form that `parse_duration` reads back: `1h30m`."""
    return "".join(f"{amount:g}{unit[0]}" for amount, unit in _split(seconds))


def duration_in_words(seconds: float) -> str:
    """`1 hour 30 minutes`."""
    return " ".join(f"{amount:g} {unit}{'' if amount == 1 else 's'}" for amount, unit in _split(seconds))
