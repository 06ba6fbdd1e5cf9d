"""Which dates a cron expression matches. A month's matching days are a bit mask, with bit 1 for the 1st."""

from bisect import bisect_left
from calendar import isleap
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache, lru_cache

from schedapp.timetable.cron.fields import MonthDay, NthWeekday
from schedapp.timetable.instants import EPOCH_ORDINAL, LAST_YEAR

_LENGTHS = (0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_EVERY_DAY = (1 << 32) - 2
_SIX_SUNDAYS = sum(1 << 7 * week for week in range(6))


@dataclass(slots=True, eq=False)
class CronDays:
    """Days are counted from 1970-01-01."""

    days: tuple[int, ...]
    special_days: tuple[MonthDay, ...]
    weekdays: tuple[int, ...]
    special_weekdays: tuple[NthWeekday, ...]
    either: bool  # A date needs to match only one of the two day fields.
    months: tuple[int, ...]
    years: tuple[int, ...] | None
    _day_mask: int = field(init=False)
    _weekday_mask: int = field(init=False)

    def __post_init__(self) -> None:
        self._day_mask, self._weekday_mask = _day_mask(self.days), _weekday_mask(self.weekdays)

    def next_from(self, day: int) -> int | None:
        today = date.fromordinal(day + EPOCH_ORDINAL)
        year, month, first_day = today.year, today.month, today.day
        while year <= LAST_YEAR:
            if self.years is not None and year not in self.years:
                later = bisect_left(self.years, year)
                if later == len(self.years):
                    break
                year, month, first_day = self.years[later], 1, 1
            for candidate in self.months:
                if candidate < month:
                    continue
                first, weekday, length = _shape(year, candidate)
                mask = self._mask(weekday, length)
                if candidate == month:
                    mask = mask >> first_day << first_day
                if mask:
                    return first + (mask & -mask).bit_length() - 2
            year, month, first_day = year + 1, 1, 1
        return None

    def count(self, start: int, end: int) -> int:
        """How many days match, from `start` up to `end`."""
        total = 0
        while (day := self.next_from(start)) is not None and day < end:
            found = date.fromordinal(day + EPOCH_ORDINAL)
            mask = self._mask(*_shape(found.year, found.month)[1:]) >> found.day
            total += (mask & ((1 << min(end - day, 32)) - 1)).bit_count()
            start = day + mask.bit_length()
        return total

    def between(self, start: int, end: int) -> Iterator[int]:
        """Yield the matching days from `start` up to `end`."""
        while (day := self.next_from(start)) is not None and day < end:
            yield day
            start = day + 1

    def can_match(self) -> bool:
        if self.years is not None:
            return self.next_from(0) is not None
        # Every month starts on every weekday sooner or later.
        if self.weekdays and self.days and self.days[0] <= 28:
            return True
        for month in self.months:
            for weekday in range(7):
                if self._mask(weekday, _LENGTHS[month]) or (month == 2 and self._mask(weekday, 29)):
                    return True
        return False

    def _mask(self, first_weekday: int, length: int) -> int:
        by_day, by_weekday = self._day_mask, self._weekday_mask >> first_weekday << 1
        if self.special_days or self.special_weekdays:
            for day, nearest_weekday in self.special_days:
                number = day if day > 0 else length + day
                if 1 <= number <= length:
                    by_day |= _nearest_weekday(number, first_weekday, length) if nearest_weekday else 1 << number
            for weekday, nth in self.special_weekdays:
                first = (weekday - first_weekday) % 7 + 1
                by_weekday |= 1 << first + 7 * (nth - 1 if nth else (length - first) // 7)
        return (by_day | by_weekday if self.either else by_day & by_weekday) & ((2 << length) - 1)


@lru_cache(maxsize=4096)
def _shape(year: int, month: int) -> tuple[int, int, int]:
    """The month's first day, that day's weekday, and its length."""
    ordinal = date(year, month, 1).toordinal()
    return ordinal - EPOCH_ORDINAL, ordinal % 7, _LENGTHS[month] + (month == 2 and isleap(year))


def _day_mask(days: tuple[int, ...]) -> int:
    if len(days) == 31:
        return _EVERY_DAY
    mask = 0
    for day in days:
        mask |= 1 << day
    return mask


@cache
def _weekday_mask(weekdays: tuple[int, ...]) -> int:
    """Return these weekdays over six weeks, with bit 0 for a Sunday."""
    return _day_mask(weekdays) * _SIX_SUNDAYS


@cache
def _nearest_weekday(day: int, first_weekday: int, length: int) -> int:
    """Ask croniter for the weekday nearest to this day, in some month of this shape.

    It gets only text made here from numbers, and no zone: its reading of both differs from cron's.
    """
    from croniter import croniter

    months = ((year, month) for year in range(2001, 2029) for month in range(1, 13))
    year, month = next(found for found in months if _shape(*found)[1:] == (first_weekday, length))
    match: datetime = croniter(f"0 12 {day}W * *", datetime(year, month, 1)).get_next(datetime)
    return 1 << match.day if (match.year, match.month) == (year, month) else 0
