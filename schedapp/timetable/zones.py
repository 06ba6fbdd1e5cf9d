"""Time zones, cut into stretches during which the clock runs straight."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import tzdata

from schedapp.timetable.instants import DAY, to_datetime

# The packaged data, not the system's, so that every machine of a fleet gives the same answer.
TZDATA = Path(tzdata.__file__).parent
_PROBE = 4 * DAY  # No zone has changed its clocks twice within four days since 1970.
_BLOCK = 8 * _PROBE


class ClockChange(NamedTuple):
    at: int
    offset_before: int
    offset_after: int


class Stretch(NamedTuple):
    """Instants from `start` up to `end` that share one offset."""

    start: int
    end: int
    offset: int
    showing: Literal["once", "first", "second"]  # Which pass this is, if its wall times are shown twice.
    gap: int  # Seconds of wall time skipped just before `start`.


@cache
def zone_names() -> dict[str, str]:
    """Every IANA name, keyed by its lower-case form."""
    return {name.lower(): name for name in (TZDATA / "zones").read_text().split()}


@lru_cache(maxsize=2048)
def get_zone(name: str) -> ZoneInfo:
    """The zone called `name` in any letter case. Its `key` is the proper spelling."""
    wanted = name.strip().lower().replace(" ", "_")
    if wanted not in zone_names():
        from schedapp.timetable.zone_suggestions import suggest_zone

        raise ValueError(f"{name[:100]!r} is not a time zone; {suggest_zone(wanted[:100])}")
    return _load(zone_names()[wanted])


@cache
def _load(name: str) -> ZoneInfo:
    with (TZDATA / "zoneinfo" / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def offset_at(zone: ZoneInfo, instant: int) -> int:
    offset = zone.utcoffset(datetime.fromtimestamp(instant, zone))
    return offset.days * DAY + offset.seconds if offset else 0


def wall_of(instant: int, zone: ZoneInfo) -> int:
    """Return what the zone's clocks show, as seconds since they showed the start of 1970."""
    return instant + offset_at(zone, instant)


def clock_changes(zone: ZoneInfo, start: int, end: int) -> Iterator[ClockChange]:
    """The changes after `start`, up to and including `end`."""
    before = offset_at(zone, start)
    for low in range(start, end, _PROBE):
        high = min(low + _PROBE, end)
        after = offset_at(zone, high)
        if after == before:
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if offset_at(zone, middle) == before else (low, middle)
        yield ClockChange(high, before, after)
        before = after


def first_reached(zone: ZoneInfo, wall: int) -> int:
    """The first instant at which the zone's clock shows `wall` or later."""
    instant = wall - DAY
    while wall - (stretch := stretch_at(zone, instant)).offset >= stretch.end:
        instant = stretch.end
    return max(instant, wall - stretch.offset)


def stretch_at(zone: ZoneInfo, instant: int) -> Stretch:
    for stretch in _stretches(zone, instant // _BLOCK):
        if instant < stretch.end:
            break
    return stretch


@lru_cache(maxsize=16_384)
def _stretches(zone: ZoneInfo, block: int) -> tuple[Stretch, ...]:
    first, last = block * _BLOCK, (block + 1) * _BLOCK
    # The margins catch a repeat that straddles the block's edge.
    start, end = first - 2 * DAY, last + 2 * DAY
    stretches, offset, gap = [], offset_at(zone, start), 0
    if len(set(map(zone.utcoffset, _walls_around(block)))) == 1:
        return (Stretch(start, last, offset, "once", 0),)
    for at, before, offset in clock_changes(zone, start, end):
        repeated = max(before - offset, 0)
        stretches += [
            Stretch(start, at - repeated, before, "once", gap),
            Stretch(at - repeated, at, before, "first", 0),
            Stretch(at, at + repeated, offset, "second", 0),
        ]
        start, gap = at + repeated, max(offset - before, 0)
    stretches.append(Stretch(start, last, offset, "once", gap))
    return tuple(
        stretch._replace(end=last) if stretch.end > last else stretch
        for stretch in stretches
        if max(stretch.start, first) < min(stretch.end, last)
    )


@lru_cache(maxsize=256)
def _walls_around(block: int) -> list[datetime]:
    """Wall times that reveal any change in or near a block. A zone reads these several times faster than instants."""
    walls = range(block * _BLOCK - _PROBE, (block + 1) * _BLOCK + _PROBE + 1, _PROBE)
    return [to_datetime(wall) for wall in walls]
