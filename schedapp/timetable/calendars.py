"""The days that calendars exclude, and the business days that they leave."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from schedapp.timetable.days import DaySet, to_day, weekday_of, year_span
from schedapp.timetable.instants import to_date
from schedapp.timetable.masks import moved, ones, repeated
from schedapp.timetable.public_holidays import WORKING_WEEKENDS, Place, holidays_in

USUAL_WEEKEND = frozenset({5, 6})


class Blackout(NamedTuple):
    first: int
    last: int
    name: str


@dataclass(frozen=True)
class Closures:
    """Everything that a schedule's calendars exclude."""

    weekend: frozenset[int] = frozenset()  # Monday is 0.
    places: tuple[str, ...] = ()  # Their holidays are excluded: `US`, `DE-BY`, `NYSE`, `SE:bank`.
    blackouts: tuple[Blackout, ...] = ()

    def reason(self, day: int) -> str | None:
        """The name of the holiday, blackout or weekend that excludes this day."""
        year = to_date(day).year
        for place in self.places:
            if name := holidays_in(place, year).names.get(day):
                return name
        for blackout in self.blackouts:
            if blackout.first <= day <= blackout.last:
                return blackout.name
        if weekday_of(day) not in self.weekend or day in self._opened_weekends(year):
            return None
        working = [Place.of(place).code for place in self.places if day in holidays_in(place, year).working_weekends]
        return f"Weekend, though a working day in {working[0]}" if working else "Weekend"

    def _opened_weekends(self, year: int) -> set[int]:
        places = (place for place in self.places if WORKING_WEEKENDS in Place.of(place).categories)
        return {day for place in places for day in holidays_in(place, year).working_weekends}

    def open_in(self, year: int) -> int:
        first, length = year_span(year)
        mask = repeated(sum(1 << n for n in range(7) if weekday_of(first + n) not in self.weekend), 7, length)
        mask |= sum(1 << day - first for day in self._opened_weekends(year))
        for start, last, _ in self.blackouts:
            if start < first + length and last >= first:
                mask &= ~moved(ones(last + 1 - start), start - first)
        for place in self.places if mask else ():
            mask &= ~sum(1 << day - first for day in holidays_in(place, year).names)
        return mask


@lru_cache(maxsize=1024)
def open_days(closures: Closures) -> DaySet:
    return DaySet(closures.open_in)


@lru_cache(maxsize=1024)
def business_days(closures: Closures, positions: tuple[int, ...]) -> DaySet:
    """Each month's open days at these positions: 1 is the first, -1 the last."""
    candidates = open_days(replace(closures, weekend=closures.weekend or USUAL_WEEKEND))

    def of_year(year: int) -> int:
        first, length = year_span(year)
        starts, chosen = [to_day(date(year, month, 1)) for month in range(1, 13)], set()
        for start, end in zip(starts, [*starts[1:], first + length], strict=True):
            days = list(candidates.between(start, end))
            chosen |= {days[position - (position > 0)] for position in positions if abs(position) <= len(days)}
        return sum(1 << day - first for day in chosen)

    return DaySet(of_year)
