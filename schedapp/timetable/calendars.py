"""The days that calendars exclude, and the business days that they leave."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from schedapp.timetable.days import DaySet, to_day, weekday_of, year_span
from schedapp.timetable.instants import to_date
from schedapp.timetable.masks import moved, ones, repeated

USUAL_WEEKEND = frozenset({5, 6})


class Blackout(NamedTuple):
    first: int
    last: int
    name: str


@dataclass(frozen=True)
class Closures:
    """Everything that a schedule's calendars exclude."""

    weekend: frozenset[int] = frozenset()  # Monday is 0.
    countries: tuple[str, ...] = ()  # Their public holidays are excluded: `US`, `DE-BY`.
    blackouts: tuple[Blackout, ...] = ()

    def reason(self, day: int) -> str | None:
        """The name of the holiday, blackout or weekend that excludes this day."""
        for country in self.countries:
            if name := public_holidays(country, to_date(day).year).get(day):
                return name
        for blackout in self.blackouts:
            if blackout.first <= day <= blackout.last:
                return blackout.name
        return "Weekend" if weekday_of(day) in self.weekend else None

    def open_in(self, year: int) -> int:
        first, length = year_span(year)
        mask = repeated(sum(1 << n for n in range(7) if weekday_of(first + n) not in self.weekend), 7, length)
        for start, last, _ in self.blackouts:
            if start < first + length and last >= first:
                mask &= ~moved(ones(last + 1 - start), start - first)
        for country in self.countries if mask else ():
            mask &= ~sum(1 << day - first for day in public_holidays(country, year))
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


@lru_cache(maxsize=4096)
def public_holidays(country: str, year: int) -> dict[int, str]:
    import holidays

    code, _, region = country.partition("-")
    # The language is named, or it would follow each machine's locale.
    found = holidays.country_holidays(code, subdiv=region or None, years=year, language="en_US")
    return {to_day(day): name for day, name in found.items() if day.year == year}


@cache
def known_country(text: str) -> str:
    """Return `gb-eng` as `GB-ENG`. Raises `ValueError` unless its public holidays are known."""
    import holidays
    from holidays.registry import COUNTRIES

    country, _, region = (part.strip() for part in text.replace("_", "-").replace("/", "-").partition("-"))
    codes = {spelling.upper(): code for name, code, *others in COUNTRIES.values() for spelling in (name, code, *others)}
    if (code := codes.get(country.upper().replace(" ", ""))) is None:
        raise ValueError(f"no public holidays are known for {country[:60]!r}; use a country code such as US or GB-ENG")
    if not region and code == "GB":  # Plain GB lists only the holidays that all four nations share.
        raise ValueError("the UK's public holidays differ by nation; use GB-ENG, GB-NIR, GB-SCT or GB-WLS")
    if not region:
        return str(code)
    entity = holidays.country_holidays(code)
    regions = {name.upper(): name for name in entity.subdivisions}
    regions |= {alias.upper(): name for alias, name in entity.subdivisions_aliases.items()}
    if region.upper() not in regions:
        advice = f"use one of {', '.join(entity.subdivisions)}" if entity.subdivisions else f"write just {code}"
        raise ValueError(f"{code} has no region {region[:60]!r}; {advice}")
    return f"{code}-{regions[region.upper()]}"
