"""RFC 5545 recurrence rules, as patterns over wall times.

dateutil says which days of one year a rule's BY parts match. It is never left to walk from the rule's start, which
takes ever longer and, for a rule that matches nothing, does not stop. Intervals and times of day are arithmetic.
"""

from bisect import bisect_left
from calendar import isleap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from schedapp.timetable.days import SEARCH_DAYS, DaySet, to_day, weekday_of, year_span
from schedapp.timetable.instants import DAY, END_OF_TIME, LAST_YEAR, to_date
from schedapp.timetable.masks import mask_of, moved, ones
from schedapp.timetable.rrule.parts import RuleParts


def completed(parts: RuleParts, origin: int) -> RuleParts:
    """Fill in what the rule leaves unsaid from its start, a wall time."""
    day, time = to_date(origin // DAY), origin % DAY
    if parts.takes_day_from_start and parts.freq == "WEEKLY":
        parts = replace(parts, weekdays=((day.weekday(), 0),))
    elif parts.takes_day_from_start:
        months = parts.months or ((day.month,) if parts.freq == "YEARLY" else ())
        parts = replace(parts, month_days=(day.day,), months=months)
    return replace(
        parts,
        hours=parts.hours or ((time // 3600,) if parts.period > 3600 else ()),
        minutes=parts.minutes or ((time // 60 % 60,) if parts.period > 60 else ()),
        seconds=parts.seconds or ((time % 60,) if parts.period > 1 else ()),
    )


class Recurrence:
    """Runs both ways from the wall time `origin`, between the wall times `first` and `last`."""

    def __init__(self, parts: RuleParts, origin: int) -> None:
        self.parts = parts = completed(parts, origin)
        self.first, self.last = -2 * DAY, END_OF_TIME - 1
        self._step = parts.period * parts.interval
        self._origin = origin - origin % parts.period if parts.period < DAY else self._period_of(origin // DAY)
        # As with cron: a rule that leaves its hour or its minute open follows the clock through its changes.
        self.frequent = self._step < DAY and not (parts.hours and parts.minutes)
        in_months = parts.months or (tuple(range(1, 13)) if parts.freq == "MONTHLY" else ())
        self._days = _matching_days(
            _DayParts(in_months, parts.month_days, parts.year_days, parts.weeks, parts.weekdays, parts.week_start)
        )
        self._time_parts = _TimeParts(min(parts.period, DAY), parts.hours, parts.minutes, parts.seconds)
        self._picked: tuple[int | None, dict[int, tuple[int, ...]]] = (None, {})

    def next_from(self, wall: int) -> int | None:
        return self.nth_from(wall, 1)

    def count(self, start: int, end: int) -> int:
        start, end = max(start, self.first), min(end, self.last + 1)
        days = self.days(start // DAY, -(-end // DAY)) if start < end else ()
        return sum(bisect_left(times, end - day * DAY) - bisect_left(times, start - day * DAY) for day, times in days)

    def nth_from(self, wall: int, number: int) -> int | None:
        """Return the `number`th match from `wall`, or None if it does not come within the time that a search covers."""
        wall = max(wall, self.first)
        for day, times in self.days(wall // DAY, min(wall // DAY + SEARCH_DAYS, self.last // DAY + 1)):
            index = bisect_left(times, wall - day * DAY) + number - 1
            if index < len(times):
                found = day * DAY + times[index]
                return found if found <= self.last else None
            number = index + 1 - len(times)
        return None

    def days(self, day: int, end: int) -> Iterator[tuple[int, Sequence[int]]]:
        """Days up to `end` on which it may match, each with its matching seconds."""
        while day < end and (found := self._days.next_from(day)) is not None and found < end:
            if (day := self._next_in_step(found)) == found:
                yield day, self._times_on(day)
                day += 1

    def _next_in_step(self, day: int) -> int:
        """The first day from this one on that INTERVAL does not pass over."""
        if self.parts.period < DAY:
            return day + (self._origin - day * DAY) % self._step // DAY
        period = self._period_of(day)
        ahead = (self._origin - period) % self.parts.interval
        return self._period_start(period + ahead) if ahead else day

    def _period_of(self, day: int) -> int:
        if self.parts.period <= 7 * DAY:
            return day if self.parts.freq == "DAILY" else (day + 3 - self.parts.week_start) // 7
        found = to_date(day)
        return found.year if self.parts.freq == "YEARLY" else found.year * 12 + found.month - 1

    def _period_start(self, period: int) -> int:
        if self.parts.period <= 7 * DAY:
            return period if self.parts.freq == "DAILY" else period * 7 - 3 + self.parts.week_start
        year, month = (period, 0) if self.parts.freq == "YEARLY" else divmod(period, 12)
        return to_day(date(min(year, LAST_YEAR + 1), month + 1, 1))

    def _times_on(self, day: int) -> Sequence[int]:
        parts = self.parts
        if parts.period < DAY:
            return _times(self._time_parts, (self._origin - day * DAY) % self._step, self._step, parts.positions)
        if parts.period == DAY or not parts.positions:
            return _times(self._time_parts, 0, DAY, parts.positions)
        period, (known, picked) = self._period_of(day), self._picked
        if known != period:
            days = list(self._days.between(self._period_start(period), self._period_start(period + 1)))
            times, chosen = _times(self._time_parts, 0, DAY, ()), defaultdict(list)
            for index in _indexes(parts.positions, len(days) * len(times)):
                chosen[days[index // len(times)]].append(times[index % len(times)])
            picked = {day: tuple(times) for day, times in chosen.items()}
            self._picked = period, picked
        return picked.get(day, ())


def _indexes(positions: tuple[int, ...], size: int) -> list[int]:
    """What BYSETPOS picks from a period with `size` matches."""
    return sorted(
        {position - 1 if position > 0 else size + position for position in positions if abs(position) <= size}
    )


class _TimeParts(NamedTuple):
    period: int
    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]


@lru_cache(maxsize=16_384)
def _times(parts: _TimeParts, phase: int, step: int, positions: tuple[int, ...]) -> Sequence[int]:
    """A day's matches, if its periods begin at `phase`. Smaller units expand a period, and the others filter it."""
    starts: Sequence[int] = range(phase, DAY, step)
    within = [0]
    for size, wrap, values in ((3600, 24, parts.hours), (60, 60, parts.minutes), (1, 60, parts.seconds)):
        if size < parts.period:
            within = [time + value * size for time in within for value in values]
        elif values:
            wanted = set(values)
            starts = tuple(start for start in starts if start // size % wrap in wanted)
    if positions:
        within = [within[index] for index in _indexes(positions, len(within))]
    return starts if within == [0] else tuple(start + time for start in starts for time in within)


class _DayParts(NamedTuple):
    months: tuple[int, ...]
    month_days: tuple[int, ...]
    year_days: tuple[int, ...]
    weeks: tuple[int, ...]
    weekdays: tuple[tuple[int, int], ...]
    week_start: int


@lru_cache(maxsize=4096)
def _matching_days(parts: _DayParts) -> DaySet:
    by_shape: dict[tuple[int, bool, bool], int] = {}

    def of_year(year: int) -> int:
        # Week numbers at New Year depend on the length of the year before, too.
        shape = weekday_of(year_span(year)[0]), isleap(year), bool(parts.weeks) and isleap(year - 1)
        if shape not in by_shape:
            by_shape[shape] = _ask_dateutil(parts, year)
        return by_shape[shape]

    return DaySet(of_year)


def _ask_dateutil(parts: _DayParts, year: int) -> int:
    from dateutil.rrule import YEARLY, rrule, weekday

    weekdays, first, mask = parts.weekdays or tuple((day, 0) for day in range(7)), year_span(year)[0], 0
    # Given plain and numbered weekdays together, it wants a day to match both; the RFC means either.
    for group in ([weekday(day) for day, nth in weekdays if not nth], [weekday(*pair) for pair in weekdays if pair[1]]):
        if group:
            matches = rrule(
                YEARLY,
                datetime(year, 1, 1),
                interval=10_000,  # There is no second period, so it stops.
                wkst=parts.week_start,
                bymonth=parts.months or None,
                bymonthday=parts.month_days or None,
                byyearday=parts.year_days or None,
                byweekno=parts.weeks or None,
                byweekday=group,
            )
            mask |= sum(1 << to_day(match) - first for match in matches)
    return mask


@lru_cache(maxsize=256)
def _times_mask(times: Sequence[int], unit: int) -> int:
    """Return the mask of these seconds within one day."""
    bits = bytearray(DAY // unit // 8)
    for time in times:
        bits[time // unit >> 3] |= 1 << (time // unit & 7)
    return int.from_bytes(bits, "little")


@mask_of.register
def _recurrence(rule: Recurrence, start: int, size: int, unit: int) -> int:
    end, mask = min(start + size * unit, rule.last + 1), 0
    for day, times in rule.days(max(start, rule.first) // DAY, -(-end // DAY)):
        if not rule.first <= day * DAY <= rule.last + 1 - DAY:
            times = times[bisect_left(times, rule.first - day * DAY) : bisect_left(times, rule.last + 1 - day * DAY)]
        mask |= moved(_times_mask(times, unit), (day * DAY - start) // unit)
    return mask & ones(size)
