"""Holidays of countries, regions and markets. The `holidays` package is loaded only when a calendar names one."""

import warnings
from functools import cache, lru_cache
from typing import Any, NamedTuple

from schedapp.timetable.days import to_day
from schedapp.timetable.wording import join_words

# Named like a category. Some countries make up for a holiday by working on a Saturday or a Sunday.
WORKING_WEEKENDS = "working_weekends"
_PUBLIC = "public"
# The package's `public` days for Hong Kong are only the statutory ones. Offices close on its `optional` days too.
_USUAL_CATEGORIES = {"HK": ["optional"]}
_LAST_YEARS = {"IN": 2035}  # Where the package's data ends before its `end_year`.


class Place(NamedTuple):
    """The parts of `US-CA`, `NYSE` or `SE:bank:de_facto`."""

    code: str
    region: str
    categories: list[str]

    @classmethod
    def of(cls, text: str) -> "Place":
        where, *categories = text.split(":")
        code, _, region = where.replace("_", "-").replace("/", "-").partition("-")
        return cls(code.strip(), region.strip(), [category.strip().lower() for category in categories if category])

    @property
    def holiday_categories(self) -> set[str]:
        named = set(self.categories) - {WORKING_WEEKENDS}
        return {_PUBLIC, *(named or _USUAL_CATEGORIES.get(self.code, []))}


class HolidayYear(NamedTuple):
    names: dict[int, str]  # By day.
    working_weekends: frozenset[int]


@lru_cache(maxsize=4096)
def holidays_in(place: str, year: int) -> HolidayYear:
    code, region, _ = parts = Place.of(place)
    # The language is named, or it would follow each machine's locale.
    found = _entity(code)(subdiv=region or None, years=year, language="en_US", categories=parts.holiday_categories)
    return HolidayYear(
        {to_day(day): name for day, name in found.items() if day.year == year},
        frozenset(to_day(day) for day in found.weekend_workdays if day.year == year and day not in found),
    )


@cache
def last_known_year(place: str) -> int:
    code = Place.of(place).code
    return _LAST_YEARS.get(code) or int(_entity(code)().end_year)


def other_categories(place: str) -> list[str]:
    """Return the categories that the place has, and that it does not name already."""
    parts = Place.of(place)
    return sorted(set(_entity(parts.code)().supported_categories) - parts.holiday_categories)


@cache
def known_place(text: str) -> str:
    """Return `gb-eng` as `GB-ENG`. Raises `ValueError` unless its holidays are known."""
    typed, region, categories = Place.of(text)
    if (code := _codes().get(typed.upper().replace(" ", ""))) is None:
        advice = "use a country's code such as US or GB-ENG, or a market's such as NYSE"
        raise ValueError(f"no public holidays are known for {typed[:60]!r}; {advice}")
    if not region and code == "GB":  # Plain GB lists only the holidays that all four nations share.
        raise ValueError("the UK's public holidays differ by nation; use GB-ENG, GB-NIR, GB-SCT or GB-WLS")
    known = [*_entity(code)().supported_categories, WORKING_WEEKENDS]
    if unknown := next((category for category in categories if category not in known), None):
        raise ValueError(f"{code} has no category {unknown[:60]!r}; use {join_words(known, 'or')}")
    where = f"{code}-{_known_region(code, region)}" if region else code
    return ":".join([where, *sorted(set(categories))])


def _known_region(code: str, region: str) -> str:
    entity = _entity(code)()
    regions: dict[str, str] = {name.upper(): name for name in entity.subdivisions}
    regions |= {alias.upper(): name for alias, name in entity.subdivisions_aliases.items()}
    if region.upper() not in regions:
        advice = f"use one of {', '.join(entity.subdivisions)}" if entity.subdivisions else f"write just {code}"
        raise ValueError(f"{code} has no region {region[:60]!r}; {advice}")
    return regions[region.upper()]


@cache
def _codes() -> dict[str, str]:
    """Map each spelling, in capitals, to a code. A market keeps the one typed, as few people know NYSE as XNYS."""
    from holidays.registry import COUNTRIES, FINANCIAL

    codes = {name.upper(): code for name, code, *_ in FINANCIAL.values()}
    codes |= {code: code for spellings in FINANCIAL.values() for code in spellings if code.isupper()}
    return codes | {spelling.upper(): spellings[1] for spellings in COUNTRIES.values() for spelling in spellings}


@cache
def _entity(code: str) -> Any:
    import holidays

    warnings.filterwarnings("ignore", "Requested Holidays are available only")  # Previews say where the data ends.
    return getattr(holidays, code)
