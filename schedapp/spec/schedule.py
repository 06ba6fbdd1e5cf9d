"""When something is due."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from schedapp.spec.base import AnyCase, Count, Duration, Moment, Name, PositiveDuration, Spec, Text, ZoneName
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.cron import parse_cron
from schedapp.timetable.describe import describe_cron
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.moments import first_instant, last_instant, parse_moment, wall_time
from schedapp.timetable.rules import Interval, Once, OnGap, OnRepeat, Rule, WallClock
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone

ONCE = "@once"
KINDS = ("cron", "every", "at")


def _expression(text: str) -> str:
    if text.strip().lower() == ONCE:
        return ONCE
    parse_cron(text)
    return " ".join(text.split())


def _whole_seconds(seconds: float) -> float:
    if seconds % 1:
        raise ValueError("use whole seconds, from 1s up")
    return seconds


class ScheduleKeys(Spec):
    """The keys of a schedule, as a trigger or a named schedule holds them."""

    cron: Annotated[Text, AfterValidator(_expression)] | None = None
    every: Annotated[PositiveDuration, AfterValidator(_whole_seconds)] | None = None
    at: Moment | None = None
    timezone: ZoneName = "UTC"
    on_gap: Annotated[OnGap, AnyCase] = "shift"
    on_repeat: Annotated[OnRepeat, AnyCase] = "first"
    start: Moment | None = None
    end: Moment | None = None
    max_fires: Count | None = None
    calendar: list[Name] = []
    jitter: Duration = 0

    def check_schedule(self) -> None:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise InvalidInput(f"give exactly one of {', '.join(KINDS)}", *kinds[1:2])
        if self.start and self.end:
            zone = get_zone(self.timezone)
            if last_instant(parse_moment(self.end), zone) < first_instant(parse_moment(self.start), zone):
                raise InvalidInput("the end is before the start", "end")

    def own_schedule(self) -> dict[str, Any]:
        """The schedule alone, without defaults, so that two that mean the same compare equal."""
        return self.model_dump(mode="json", include=set(ScheduleKeys.model_fields), exclude_defaults=True)


class ScheduleSpec(ScheduleKeys):
    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_schedule()
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def expression(self) -> str:
        """The value of whichever of `cron`, `every` and the like was given."""
        return str(self.model_dump(mode="json", include={self.kind})[self.kind])

    @property
    def needs_anchor(self) -> bool:
        """Whether the due times depend on when the trigger was first activated."""
        return not self.start and (self.every is not None or self.cron == ONCE)

    def timetable(self, anchor: int, calendars: dict[str, Any] | None = None) -> Timetable:
        """The due times. `anchor` is the instant of first activation; `calendars` holds those named, as written."""
        zone = get_zone(self.timezone)
        start = first_instant(parse_moment(self.start), zone) if self.start else 0
        rule: Rule
        if self.every:
            start = start if self.start else anchor + int(self.every)
            rule = Interval(start, int(self.every))
        elif self.cron == ONCE:
            rule = Once(max(start, anchor))
        elif self.cron:
            rule = WallClock(parse_cron(self.cron), zone, self.on_gap, self.on_repeat)
        elif isinstance(at := parse_moment(self.at), datetime) and at.tzinfo:
            rule = Once(first_instant(at, zone))
        else:
            rule = WallClock(Once(wall_time(at)), zone, self.on_gap, self.on_repeat)
        table = Timetable(rule, zone, start)
        if self.end:
            table.end = last_instant(parse_moment(self.end), zone)
        return table

    def describe(self) -> str:
        """One true sentence, without the zone."""
        if self.every:
            sentence = f"Every {duration_in_words(self.every).removeprefix('1 ' if self.every in _UNITS else '')}"
        elif self.cron:
            sentence = "Once, when first activated" if self.cron == ONCE else describe_cron(parse_cron(self.cron))
        else:
            sentence = f"Once, on {_in_words(self.at)}"
        sentence += f", from {_in_words(self.start)}" if self.start else ""
        sentence += f", until {_in_words(self.end)}" if self.end else ""
        return sentence + (f", {self.max_fires:,} time{'s' * (self.max_fires > 1)} in all" if self.max_fires else "")


_UNITS = (1, 60, 3600)


def _in_words(text: str | None) -> str:
    moment = parse_moment(text)
    words = f"{moment.day} {moment:%b %Y}"
    if isinstance(moment, datetime):
        words += f" at {moment:%H:%M}{f':{moment:%S}' if moment.second else ''} {moment.tzname() or ''}"
    return words.strip()


class NamedSchedule(ScheduleSpec):
    """A schedule that several triggers can share."""

    name: Name
    description: Text = ""
