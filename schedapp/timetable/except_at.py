"""A wall-time pattern less the times and days of a schedule's `except_at`."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from zoneinfo import ZoneInfo

from schedapp.timetable.instants import DAY
from schedapp.timetable.masks import mask_of, ones
from schedapp.timetable.moments import wall_time_in
from schedapp.timetable.rules import WallPattern


class Except:
    def __init__(self, pattern: WallPattern, moments: Iterable[date | datetime], zone: ZoneInfo) -> None:
        self.pattern, self.frequent = pattern, pattern.frequent
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in sorted(_span(moment, zone) for moment in moments):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(end, self._ends[-1])
            else:
                self._starts.append(start)
                self._ends.append(end)

    def next_from(self, wall: int) -> int | None:
        while (found := self.pattern.next_from(wall)) is not None:
            index = bisect_right(self._starts, found) - 1
            if index < 0 or found >= (wall := self._ends[index]):
                break
        return found

    def count(self, start: int, end: int) -> int:
        return self.pattern.count(start, end) - sum(self.pattern.count(*span) for span in self.spans(start, end))

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield what is left out from `start` up to `end`."""
        for index in range(bisect_right(self._ends, start), bisect_right(self._starts, end - 1)):
            yield max(start, self._starts[index]), min(end, self._ends[index])


def _span(moment: date | datetime, zone: ZoneInfo) -> tuple[int, int]:
    wall = wall_time_in(moment, zone)
    return wall, wall + (1 if isinstance(moment, datetime) else DAY)


@mask_of.register
def _except(rule: Except, start: int, size: int, unit: int) -> int:
    mask = mask_of(rule.pattern, start, size, unit)
    for first, end in rule.spans(start, start + size * unit):
        low, high = (first - start) // unit, (end - 1 - start) // unit
        mask &= ~(ones(high + 1 - low) << low)
        for bit in {low, high}:  # The rest of that minute may still hold a match.
            mask |= bool(rule.count(start + bit * unit, start + (bit + 1) * unit)) << bit
    return mask
