"""Sets of days, worked out a year at a time. Days are counted from 1970-01-01."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

from schedapp.timetable.instants import DAY, EPOCH_ORDINAL, LAST_YEAR, to_date
from schedapp.timetable.zones import first_reached, stretch_at

# A search gives up after this long without a match, so that a schedule that never fires cannot stall anything.
SEARCH_YEARS = 100
SEARCH_DAYS = SEARCH_YEARS * 366


def to_day(value: date) -> int:
    return value.toordinal() - EPOCH_ORDINAL


def weekday_of(day: int) -> int:
    """Monday is 0."""
    return (day + 3) % 7


def day_start(zone: ZoneInfo, day: int) -> int:
    return first_reached(zone, day * DAY)


def day_at(zone: ZoneInfo, instant: int) -> int:
    """The day that has most lately begun: clocks that go back across midnight do not bring yesterday back."""
    stretch = stretch_at(zone, instant)
    day = (instant + stretch.offset) // DAY
    return day + 1 if stretch.showing == "second" and day_start(zone, day + 1) <= instant else day


@cache
def year_span(year: int) -> tuple[int, int]:
    """The year's first day and its length."""
    first = to_day(date(year, 1, 1))
    return first, to_day(date(year, 12, 31)) + 1 - first


def lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


class DaySet:
    """`of_year` gives a year's members as a bit mask, with bit 0 for 1 January."""

    def __init__(self, of_year: Callable[[int], int]) -> None:
        self.of_year = cache(of_year)

    def __contains__(self, day: int) -> bool:
        year = to_date(day).year
        return bool(self.of_year(year) >> (day - year_span(year)[0]) & 1)

    def next_from(self, day: int) -> int | None:
        this_year = to_date(day).year
        for year in range(this_year, min(this_year + SEARCH_YEARS, LAST_YEAR) + 1):
            first = year_span(year)[0]
            day = max(day, first)
            if mask := self.of_year(year) >> (day - first):
                return day + lowest_bit(mask)
        return None

    def last_until(self, day: int) -> int | None:
        this_year = to_date(day).year
        for year in range(this_year, this_year - SEARCH_YEARS - 1, -1):
            first, length = year_span(year)
            if mask := self.of_year(year) & ((2 << min(day - first, length)) - 1):
                return first + mask.bit_length() - 1
        return None

    def between(self, start: int, end: int) -> Iterator[int]:
        """Members from `start` up to, but not including, `end`."""
        for year in range(to_date(start).year, to_date(max(start, end - 1)).year + 1):
            first, length = year_span(year)
            mask = self.of_year(year)
            yield from (day for day in range(max(start, first), min(end, first + length)) if mask >> (day - first) & 1)
