"""Keeps a rule's matches to certain days, by dropping the others or by moving them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from schedapp.timetable.calendars import Closures, open_days
from schedapp.timetable.days import SEARCH_DAYS, DaySet, day_at, day_start, lowest_bit
from schedapp.timetable.instants import DAY, END_OF_TIME
from schedapp.timetable.masks import mask_of, moved, ones
from schedapp.timetable.rules import OnGap, OnRepeat, Rule, WallClock
from schedapp.timetable.zones import first_reached, offset_at, stretch_at

OnExcluded = Literal["skip", "next", "previous"]


@dataclass(slots=True, eq=False)
class OnDays:
    """`rule` on the open `days` of a zone.

    Around a wall-time pattern, the zone is UTC and the result is a pattern again, so that fires are moved first and
    meet the clock's changes afterwards. Around elapsed time, the zone and the policies are the schedule's.
    """

    rule: Rule
    days: DaySet
    zone: ZoneInfo
    on_excluded: OnExcluded = "skip"
    frequent: bool = False
    on_gap: OnGap = "shift"
    on_repeat: OnRepeat = "first"
    _searched_in_vain: range = field(default=range(0), init=False)  # So as not to search there again.

    def next_from(self, instant: int) -> int | None:
        if instant in self._searched_in_vain or instant >= END_OF_TIME:
            return None
        today = day_at(self.zone, instant)
        day = self.days.next_from(today)
        while day is not None and day < today + SEARCH_DAYS:
            start, sources = day_start(self.zone, day), self.sources(day)
            if start in self._searched_in_vain:
                break
            found = self.rule.next_from(
                day_start(self.zone, sources.start) if len(sources) > 1 else max(instant, start)
            )
            if found is None:
                break
            if (found_on := day_at(self.zone, found)) not in sources:
                day = self._first_receiver(found_on)
            elif len(sources) == 1:
                return found
            elif mask := _day_mask(self, day, 1) >> max(instant - start, 0):
                return max(instant, start) + lowest_bit(mask)
            else:
                day = self.days.next_from(day + 1)
        self._searched_in_vain = range(instant, instant + SEARCH_DAYS // 2 * DAY)
        return None

    def count(self, start: int, end: int) -> int:
        total = 0
        for first, stop, receives in self.spans(start, end):
            if receives:
                day = day_at(self.zone, first)
                total += (_day_mask(self, day, 1) >> first - day_start(self.zone, day) & ones(stop - first)).bit_count()
            else:
                total += self.rule.count(first, stop)
        return total

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
        """Yield the open stretches of this span. A day that receives moved fires stands alone, marked True."""
        if start >= end:
            return
        for first, stop, receives in _open_runs(
            self.days, self.on_excluded, day_at(self.zone, start), day_at(self.zone, end - 1) + 1
        ):
            yield max(start, day_start(self.zone, first)), min(end, day_start(self.zone, stop)), receives

    def sources(self, day: int) -> range:
        """Return the days whose matches fall on this open day."""
        if self.on_excluded == "next" and (before := self.days.last_until(day - 1)) is not None:
            return range(before + 1, day + 1)
        if self.on_excluded == "previous" and (after := self.days.next_from(day + 1)) is not None:
            return range(day, after)
        return range(day, day + 1)

    def _first_receiver(self, day: int) -> int | None:
        """Return the first open day that can hold a match from this day on."""
        if self.on_excluded == "previous" and self.days.next_from(day) is not None:
            return self.days.last_until(day)
        return self.days.next_from(day)


@lru_cache(maxsize=1024)
def _open_runs(days: DaySet, on_excluded: OnExcluded, start: int, end: int) -> list[tuple[int, int, bool]]:
    runs: list[tuple[int, int, bool]] = []
    for day in days.between(start, end):
        receives = on_excluded != "skip" and (day - 1 if on_excluded == "next" else day + 1) not in days
        if not receives and runs and runs[-1][1:] == (day, False):
            runs[-1] = (runs[-1][0], day + 1, False)
        else:
            runs.append((day, day + 1, receives))
    return runs


@dataclass(slots=True)
class _MovedTimes:
    """Wall times within one day, as a mask of its seconds."""

    midnight: int
    times: int
    frequent: bool = False

    def next_from(self, wall: int) -> int | None:
        later = self.times >> max(wall - self.midnight, 0)
        return max(wall, self.midnight) + lowest_bit(later) if later else None

    def count(self, start: int, end: int) -> int:
        return mask_of(self, start, end - start, 1).bit_count()


@mask_of.register
def _moved_times(rule: _MovedTimes, start: int, size: int, unit: int) -> int:
    return moved(rule.times, (rule.midnight - start) // unit) & ones(size)


@lru_cache(maxsize=512)
def _day_mask(rule: OnDays, day: int, unit: int) -> int:
    """Return an open day's own matches and those moved to it, as a mask from the day's start."""
    zone, times = rule.zone, 0
    for source in rule.sources(day):
        instant, end = day_start(zone, source), day_start(zone, source + 1)
        while source != day and instant < end:
            stretch = stretch_at(zone, instant)
            stop = min(stretch.end, end)
            piece = mask_of(rule.rule, instant, (stop - instant) // unit, unit)
            times |= moved(piece, (instant + stretch.offset - source * DAY) // unit)
            instant = stop
    start = day_start(zone, day)
    size = (day_start(zone, day + 1) - start) // unit
    mask = mask_of(rule.rule, start, size, unit)
    if size * unit == DAY:
        return mask | times
    if unit > 1:  # The clocks change today, and the policies look at seconds.
        seconds = _day_mask(rule, day, 1)
        return sum(1 << bit for bit in range(size) if seconds >> bit * unit & ones(unit))
    return mask | mask_of(WallClock(_MovedTimes(day * DAY, times), zone, rule.on_gap, rule.on_repeat), start, size, 1)


@mask_of.register
def _on_days(rule: OnDays, start: int, size: int, unit: int) -> int:
    own, mask = mask_of(rule.rule, start, size, unit), 0
    for first, stop, receives in rule.spans(start, start + size * unit):
        window = ones((stop - first) // unit) << (first - start) // unit
        if receives:
            day = day_at(rule.zone, first)
            mask |= moved(_day_mask(rule, day, unit), (day_start(rule.zone, day) - start) // unit) & window
        else:
            mask |= own & window
    return mask


class Excluded(NamedTuple):
    """`count` times on one day, from the instant `at` on, that a calendar keeps from being due."""

    at: int
    count: int  # type: ignore[assignment]
    reason: str  # Such as `Christmas Day`.
    moved_to: int | None  # Where the first of them is due instead, if anywhere.


@dataclass(slots=True)
class Exclusions:
    plain: Rule  # Without the calendars.
    kept: Rule
    zone: ZoneInfo
    closures: Closures
    on_excluded: OnExcluded

    def between(self, first: int, last: int) -> Iterator[Excluded]:
        days = open_days(self.closures)
        while first <= last and (at := self.plain.next_from(first)) is not None and at <= last:
            day = day_at(self.zone, at)
            first = day_start(self.zone, day + 1)
            if (written_on := self._written(at) // DAY) < (at + offset_at(self.zone, at)) // DAY:
                # A gap has shifted it past midnight, and it still belongs to the day before.
                first, day = at + 1, written_on
                if self.kept.count(at, first):
                    continue
            if day not in days:
                count = self.plain.count(at, min(first, last + 1))
                yield Excluded(at, count, self.closures.reason(day) or "", self._moved_to(at, day, days))

    def _moved_to(self, at: int, day: int, days: DaySet) -> int | None:
        target = days.next_from(day) if self.on_excluded == "next" else days.last_until(day)
        if self.on_excluded == "skip" or target is None:
            return None
        found = self.kept.next_from(first_reached(self.zone, self._written(at) + (target - day) * DAY))
        return found if found is not None and day_at(self.zone, found) == target else None

    def _written(self, at: int) -> int:
        """Return the wall time of a match, from before any gap shifted it."""
        stretch = stretch_at(self.zone, at)
        wall = at + stretch.offset
        if isinstance(self.plain, WallClock) and stretch.gap and self.plain.moved_into(stretch, at, at + 1):
            return self.plain.pattern.next_from(stretch.start + stretch.offset - stretch.gap) or wall
        return wall
