"""A rule's matches over a span as the bits of one integer, so that dense schedules cost no more than sparse ones."""

from functools import lru_cache, singledispatch
from math import lcm

from schedapp.timetable.cron.pattern import CronPattern, parse_cron
from schedapp.timetable.instants import DAY
from schedapp.timetable.rules import Interval, Rule, WallClock
from schedapp.timetable.zones import stretch_at


@lru_cache(maxsize=8)
def ones(size: int) -> int:
    return (1 << size) - 1 if size > 0 else 0


def moved(mask: int, units: int) -> int:
    """Shift the mask later by `units`, or earlier if that is negative."""
    return mask << units if units >= 0 else mask >> -units


def repeated(mask: int, period: int, size: int) -> int:
    while period < size:
        mask, period = mask | mask << period, period * 2
    return mask & ones(size)


@singledispatch
def mask_of(rule: Rule, start: int, size: int, unit: int) -> int:
    """Bit `n` is set if the rule matches in the `n`th of `size` units from `start`. A unit is 1 or 60 seconds."""
    return mask_by_search(rule, start, size, unit)


def mask_by_search(rule: Rule, start: int, size: int, unit: int) -> int:
    """Build the mask match by match. This is slow, but serves any rule and any `start`."""
    mask, bit = 0, 0
    while (found := rule.next_from(start + bit * unit)) is not None and (bit := (found - start) // unit) < size:
        mask, bit = mask | 1 << bit, bit + 1
    return mask


@mask_of.register
def _interval(rule: Interval, start: int, size: int, unit: int) -> int:
    if rule.seconds <= unit:
        return ones(size)
    period, mask = min(lcm(rule.seconds, unit) // unit, size), 0
    for elapsed in range(rule.next_from(start) - start, period * unit, rule.seconds):
        mask |= 1 << elapsed // unit
    return repeated(mask, period, size)


@mask_of.register
def _wall_clock(rule: WallClock, start: int, size: int, unit: int) -> int:
    mask, instant, end = 0, start, start + size * unit
    while instant < end:
        stretch = stretch_at(rule.zone, instant)
        bit, stop = (instant - start) // unit, min(stretch.end, end)
        if stretch.gap and (fire := rule.moved_into(stretch, instant, stop)) is not None:
            mask |= 1 << (fire - start) // unit
        if rule.fires_in(stretch):
            mask |= mask_of(rule.pattern, instant + stretch.offset, (stop - instant) // unit, unit) << bit
        instant = stop
    return mask


@mask_of.register
def _cron(rule: CronPattern, start: int, size: int, unit: int) -> int:
    times, mask = _cron_times(rule.hours, rule.minutes, rule.seconds if unit == 1 else (0,), unit), 0
    first, end = start // DAY, -(-(start + size * unit) // DAY)
    clock_fields = 2 if len(rule.fields) == 5 else 3
    days = _cron_days("0 " * clock_fields + " ".join(rule.fields[clock_fields:]), first, end)
    if len(days) == end - first:
        mask = repeated(times, DAY // unit, len(days) * DAY // unit)
    else:
        for day in days:
            mask |= times << (day - first) * DAY // unit
    return mask >> start % DAY // unit & ones(size)


@lru_cache(maxsize=4096)
def _cron_days(at_midnight: str, day: int, end: int) -> list[int]:
    """Return the matching days. The cache's key has no time of day, since many expressions share their dates."""
    return list(parse_cron(at_midnight).dates.between(day, end))


def _cron_times(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...], unit: int) -> int:
    in_hour, mask = _times_in_hour(minutes, seconds, unit), 0
    for hour in hours:
        mask |= in_hour << hour * 3600 // unit
    return mask


@lru_cache(maxsize=256)
def _times_in_hour(minutes: tuple[int, ...], seconds: tuple[int, ...], unit: int) -> int:
    in_minute = sum(1 << second for second in seconds)
    return sum(in_minute << minute * 60 // unit for minute in minutes)
