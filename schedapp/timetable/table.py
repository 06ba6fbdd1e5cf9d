"""A timetable: the due times of one schedule. `Walk` adds what belongs to one trigger."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from schedapp.timetable.exclusions import Excluded, Exclusions
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.rules import Rule


@dataclass(slots=True)
class Timetable:
    """A rule between two inclusive bounds. `max_fires` is counted by `Walk`, as pauses do not use it up."""

    rule: Rule
    zone: ZoneInfo
    start: int = 0
    end: int = END_OF_TIME - 1
    exclusions: Exclusions | None = None  # What its calendars took out of `rule`.
    holiday_places: tuple[str, ...] = ()  # Whose holidays it leaves out.

    def next_after(self, instant: int) -> int | None:
        if instant >= self.end:
            return None
        due = self.rule.next_from(instant + 1 if instant >= self.start else self.start)
        return due if due is not None and due <= self.end else None

    def instants(self, after: int, until: int = END_OF_TIME) -> Iterator[int]:
        """Due times after `after`, up to and including `until`."""
        due = self.next_after(after)
        while due is not None and due <= until:
            yield due
            due = self.next_after(due)

    def fires(self, after: datetime) -> Iterator[datetime]:
        """Due times strictly after `after`, in UTC."""
        return map(to_datetime, self.instants(to_instant(after)))

    def excluded(self, after: int, until: int) -> Iterator[Excluded]:
        """What the calendars drop or move after `after`, up to and including `until`: one entry a day."""
        if self.exclusions:
            yield from self.exclusions.between(max(after + 1, self.start), min(until, self.end))

    def count(self, first: int, last: int) -> int:
        """How many due times lie from `first` to `last`, both included, without listing them."""
        first, last = max(first, self.start), min(last, self.end)
        return self.rule.count(first, last + 1) if first <= last else 0

    def last_until(self, instant: int) -> int | None:
        """The latest due time at or before `instant`."""
        high, reach = min(instant, self.end), 60
        while (found := self.next_after(max(high - reach, self.start - 1))) is None or found > high:
            if high - reach < self.start:
                return None
            high, reach = high - reach, reach * 8
        while (following := self.next_after(found)) is not None and following <= high:
            middle = (following + high) // 2
            later = self.next_after(middle)
            found, high = (later, high) if later is not None and later <= high else (following, middle)
        return found

    def nth_from(self, first: int, number: int, last: int) -> int:
        """The `number`th due time from `first`, given that at least so many come by `last`."""
        while first < last:
            middle = (first + last) // 2
            if (in_first_half := self.count(first, middle)) >= number:
                last = middle
            else:
                first, number = middle + 1, number - in_first_half
        return first
