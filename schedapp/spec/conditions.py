"""Settings that hold a step back, repeat it, or make it unnecessary."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from schedapp.spec.base import AnyCase, OneOrMany, PositiveDuration, Spec, Text, ZoneName
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.cron.fields import UNIX_WEEKDAY, parse_values
from schedapp.timetable.days import weekday_of
from schedapp.timetable.instants import DAY
from schedapp.timetable.wording import WEEKDAY_KEYS
from schedapp.timetable.zones import first_reached, get_zone, wall_of


def time_of_day(value: object) -> str:
    match = re.fullmatch(r"([01]?\d|2[0-3]|24(?=:00$)):([0-5]\d)(:[0-5]\d)?", str(value).strip(), re.ASCII)
    if not match:
        raise ValueError(f"{str(value)[:60]!r} is not a time of day; write it on the 24-hour clock, such as 14:30")
    return f"{match[1]:0>2}:{match[2]}{match[3] or ''}".removesuffix(":00" if match[3] else "")


def seconds_of_day(time: str) -> int:
    return sum(int(part) * size for part, size in zip(time.split(":"), (3600, 60, 1), strict=False))


def _weekdays(value: object) -> list[str]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    numbers = {(day - 1) % 7 for day in parse_values(text.upper().replace(" ", ""), UNIX_WEEKDAY, False)}
    return [WEEKDAY_KEYS[number] for number in sorted(numbers)]


TimeOfDay = Annotated[str, BeforeValidator(time_of_day)]
Weekdays = Annotated[list[str], BeforeValidator(_weekdays, json_schema_input_type=str | list[str])]


class WindowSpec(Spec):
    opens: TimeOfDay = Field(alias="from")
    closes: TimeOfDay = Field(alias="to")
    timezone: ZoneName | None = None
    weekdays: Weekdays = list(WEEKDAY_KEYS)
    on_close: Annotated[Literal["continue", "stop"], AnyCase] = "continue"
    outside: Annotated[Literal["wait", "skip"], AnyCase] = "wait"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.opens in (self.closes, "24:00"):
            raise InvalidInput("the window is empty; for a whole day write from 00:00 to 24:00", "to")
        return self

    def hours(self, trigger_zone: str) -> str:
        """Return its times in words, with the zone that they are in."""
        return f"{self.opens} to {self.closes} {self.timezone or trigger_zone}"

    def next_span(self, instant: int, trigger_zone: str) -> tuple[int, int]:
        """Return when the window that holds `instant`, or else the next one, opens and closes."""
        zone = get_zone(self.timezone or trigger_zone)
        opening_time, closing_time = seconds_of_day(self.opens), seconds_of_day(self.closes)
        if closing_time <= opening_time:  # It crosses midnight, and belongs to the weekday that it opens on.
            closing_time += DAY
        day = wall_of(instant, zone) // DAY - 1
        while True:
            if WEEKDAY_KEYS[weekday_of(day)] in self.weekdays:
                opens = first_reached(zone, day * DAY + opening_time)
                closes = first_reached(zone, day * DAY + closing_time)
                if closes > max(opens, instant):
                    return opens, closes
            day += 1


class SensorSpec(Spec):
    every: PositiveDuration = 60
    timeout: PositiveDuration | None = None
    on_timeout: Annotated[Literal["fail", "skip"], AnyCase] = "fail"


class CacheSpec(Spec):
    max_age: PositiveDuration | None = None
    ignored_inputs: Annotated[list[Text], OneOrMany] = []
    version: Text | None = None  # Stands in for the code, so that editing the step does not empty its cache.


def _cache(value: object) -> object:
    switches: dict[str, object] = {"true": {}, "auto": {}, "false": None, "disable": None}
    return switches.get(str(value).lower(), value) if isinstance(value, str | bool) else value


Cache = Annotated[
    CacheSpec | None, BeforeValidator(_cache, json_schema_input_type=CacheSpec | bool | Literal["auto", "disable"])
]
