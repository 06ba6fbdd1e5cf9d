"""Named sets of days on which a schedule does not fire."""

import json
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schedapp.spec.base import ListedName, Name, OneOrMany, Spec, Text
from schedapp.spec.problems import InvalidInput
from schedapp.spec.values import read_switch
from schedapp.timetable.calendars import Blackout, Closures
from schedapp.timetable.date_ranges import split_range
from schedapp.timetable.days import to_day
from schedapp.timetable.moments import parse_moment
from schedapp.timetable.public_holidays import known_place, last_known_year, other_categories
from schedapp.timetable.wording import WEEKDAY_KEYS, WEEKDAYS, counted, join_words

MAX_BLACKOUTS = 1000
MAX_COUNTRIES = 20
MAX_BLACKOUT_DAYS = 3660


def _date(value: object) -> str:
    day = parse_moment(value)
    if isinstance(day, datetime):
        raise ValueError("a calendar excludes whole days; leave out the time, or use a maintenance pause")
    return day.isoformat()


def _country(value: object) -> object:
    if isinstance(value, dict) and "country" in value and value.keys() <= {"country", "region"}:
        return f"{value['country']}-{value.get('region') or ''}"
    return value


def _weekend(value: object) -> object:
    if (switch := read_switch(value)) is not None:
        return ["sat", "sun"] if switch else []
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _weekday(text: str) -> str:
    for name, key in zip(WEEKDAYS, WEEKDAY_KEYS, strict=True):
        if text.strip().lower() in (name.lower(), key):
            return key
    raise ValueError(f"{text[:20]!r} is not a day of the week; write true, or days such as [fri, sat]")


Day = Annotated[str, BeforeValidator(_date)]
Country = Annotated[
    Text,
    Field(max_length=100),
    AfterValidator(known_place),
    BeforeValidator(_country, json_schema_input_type=str | dict[str, str]),
]


class BlackoutSpec(Spec):
    """Both ends are included. Without `to`, it is one day."""

    first: Day = Field(alias="from")
    last: Day | None = Field(None, alias="to")
    name: Annotated[Text, Field(max_length=200)] = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        first, last = self.days
        if last < first:
            raise InvalidInput("the blackout ends before it begins", "to")
        if last - first >= MAX_BLACKOUT_DAYS:
            raise InvalidInput("a blackout can last at most 10 years; to stop a schedule, give it an end", "to")
        return self

    @property
    def days(self) -> tuple[int, int]:
        return to_day(date.fromisoformat(self.first)), to_day(date.fromisoformat(self.last or self.first))


def _blackout(value: object) -> object:
    """Accept a line with a date or a range and then a name, or keys, among which `date` stands for `from`."""
    if isinstance(value, dict):
        return {"from" if key == "date" and "from" not in value else key: item for key, item in value.items()}
    first, last, name = split_range(str(value))
    return {"from": first, "to": last, "name": name or None}


_Blackout = Annotated[BlackoutSpec, BeforeValidator(_blackout, json_schema_input_type=str | dict[str, str])]


class CalendarSpec(Spec):
    name: ListedName
    renamed_from: Name | None = None
    description: Text = ""
    holidays: Annotated[list[Country], Field(max_length=MAX_COUNTRIES), OneOrMany] = []
    weekends: Annotated[
        list[Annotated[Text, AfterValidator(_weekday)]],
        BeforeValidator(_weekend, json_schema_input_type=bool | str | list[str]),
    ] = []
    blackouts: Annotated[list[_Blackout], Field(max_length=MAX_BLACKOUTS), OneOrMany] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.weekends)) == len(WEEKDAYS):
            raise InvalidInput("this leaves no day of the week to run on", "weekends")
        return self

    def closures(self) -> Closures:
        return Closures(
            frozenset(map(WEEKDAY_KEYS.index, self.weekends)),
            tuple(self.holidays),
            tuple(Blackout(*blackout.days, blackout.name or f"Blackout in {self.name}") for blackout in self.blackouts),
        )

    def describe(self) -> str:
        """Return what it excludes: `Saturdays, Sundays, public holidays in GB-ENG and 2 blackouts`."""
        words = [f"{WEEKDAYS[day]}s" for day in sorted(self.closures().weekend)]
        words += [f"public holidays in {join_words(self.holidays)}"] if self.holidays else []
        words += [counted(len(self.blackouts), "blackout")] if self.blackouts else []
        return join_words(words or ["nothing"])

    def holiday_notes(self) -> list[str]:
        """Say of each place how far its holidays are known, and what else could be left out."""
        notes = []
        for place in self.holidays:
            note = f"The data for {place} runs to the end of {last_known_year(place)}."
            if others := [f"{place}:{category}" for category in other_categories(place)]:
                note += f" To leave out more days, write {join_words(others, 'or')}."
            notes.append(note)
        return notes


def closures_of(names: list[str], calendars: dict[str, Any]) -> Closures:
    """Return what the named calendars exclude between them. `calendars` holds each as written."""
    for name in names:
        if name not in calendars:
            raise InvalidInput(f"there is no calendar {name!r}; declare it under calendars", "calendar")
    return _combined(json.dumps([{"name": name} | calendars[name] for name in names]))


@lru_cache(maxsize=1024)
def _combined(written: str) -> Closures:
    each = [CalendarSpec.parse(calendar).closures() for calendar in json.loads(written)]
    return Closures(
        frozenset(day for closures in each for day in closures.weekend),
        tuple(dict.fromkeys(place for closures in each for place in closures.places)),
        tuple(blackout for closures in each for blackout in closures.blackouts),
    )
