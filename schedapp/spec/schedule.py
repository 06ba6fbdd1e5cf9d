"""When something is due."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schedapp.spec.base import AnyCase, Count, Duration, Moment, Name, OneOrMany, PositiveDuration, Spec, Text, ZoneName
from schedapp.spec.calendar import closures_of
from schedapp.spec.events import KEYS_OF_EVENTS
from schedapp.spec.pasted import ONCE as ONCE
from schedapp.spec.pasted import refuse_pasted
from schedapp.spec.problems import InvalidInput
from schedapp.spec.recurrence import check_fires, lift_start, recurrence, start_wall
from schedapp.timetable.calendars import business_days, open_days
from schedapp.timetable.cron.describe import describe_cron
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.except_at import Except
from schedapp.timetable.exclusions import Exclusions, OnDays, OnExcluded
from schedapp.timetable.moments import first_instant, last_instant, parse_moment, wall_time
from schedapp.timetable.rrule.describe import describe_rrule
from schedapp.timetable.rrule.parts import parse_rrule, tidy_rrule
from schedapp.timetable.rules import Interval, Once, OnGap, OnRepeat, Rule, WallClock, WallPattern
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted, join_words, position_words
from schedapp.timetable.zones import get_zone

KINDS = ("cron", "every", "at", "rrule")
CLOCK_CHANGE_KEYS = ("on_gap", "on_repeat")
MOST_BUSINESS_DAYS = 27
MOST_EXCEPTIONS = 1000


def _expression(text: str) -> str:
    if text.strip().lower() == ONCE:
        return ONCE
    parse_cron(text)
    return " ".join(text.split())


def _rule(text: str) -> str:
    parse_rrule(text)
    return tidy_rrule(text)


def _positions(value: object) -> list[int]:
    items = value if isinstance(value, list) else str(value).split(",")
    words = [{"first": "1", "last": "-1"}.get(word := str(item).strip().lower(), word) for item in items]
    allowed = {str(sign * number) for number in range(1, MOST_BUSINESS_DAYS + 1) for sign in (1, -1)}
    if not allowed.issuperset(words):
        raise ValueError(f"write first, last, 1 to {MOST_BUSINESS_DAYS}, or a negative number to count from the end")
    return sorted(set(map(int, words)))


def _whole_seconds(seconds: float) -> float:
    if seconds % 1:
        raise ValueError("use whole seconds, from 1s up")
    return seconds


def reads_the_clock(keys: dict[str, Any]) -> bool:
    """Return whether `on_gap` and `on_repeat` can matter. To `every` they do only where a calendar moves its fires."""
    is_elapsed = keys.get("every") is not None or str(keys.get("cron")).strip().lower() == ONCE
    return not is_elapsed or str(keys.get("on_excluded") or "skip").strip().lower() != "skip"


class ScheduleKeys(Spec):
    """The keys of a schedule, as a trigger or a named schedule holds them."""

    cron: Annotated[Text, AfterValidator(_expression)] | None = None
    every: Annotated[PositiveDuration, AfterValidator(_whole_seconds)] | None = None
    at: Moment | None = None
    rrule: Annotated[Text, AfterValidator(_rule)] | None = None
    timezone: ZoneName = "UTC"
    on_gap: Annotated[OnGap, AnyCase] = "shift"
    on_repeat: Annotated[OnRepeat, AnyCase] = "first"
    start: Moment | None = None
    end: Moment | None = None
    except_at: Annotated[list[Moment], OneOrMany] = Field(default_factory=list, max_length=MOST_EXCEPTIONS)
    max_fires: Count | None = None
    calendar: Annotated[list[Name], OneOrMany] = Field(default_factory=list)
    on_excluded: Annotated[OnExcluded, AnyCase] = "skip"
    business_day: Annotated[
        list[int], BeforeValidator(_positions, json_schema_input_type=int | str | list[int | str])
    ] = Field(default_factory=list)
    jitter: Annotated[Duration, AfterValidator(_whole_seconds)] = 0

    @model_validator(mode="before")
    @classmethod
    def _read_pasted(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = cls.with_own_spelling(data)
        return lift_start(data) if isinstance(data.get("rrule"), str) else data

    @classmethod
    def with_own_spelling(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Refuse another tool's spelling, which is never stored. A preview overrides this to translate it."""
        refuse_pasted(data)
        return data

    @property
    def fires_once(self) -> bool:
        return self.at is not None or self.cron == ONCE

    def check_schedule(self) -> None:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise InvalidInput(f"give exactly one of {', '.join(KINDS)}", *kinds[1:2])
        if self.start and self.end:
            zone = get_zone(self.timezone)
            if last_instant(parse_moment(self.end), zone) < first_instant(parse_moment(self.start), zone):
                raise InvalidInput("the end is before the start", "end")
        if self.rrule:
            check_fires(self.rrule, self.start, self.timezone)
        if self.business_day and (self.every or self.fires_once):
            raise InvalidInput('this needs a cron or an rrule for the time of day, such as "0 9 * * *"', "business_day")
        if self.except_at and (self.every or self.fires_once):
            raise InvalidInput("this needs a cron or an rrule; to leave out days, name a calendar", "except_at")
        if self.on_excluded != "skip" and self.business_day:
            raise InvalidInput("a business day is never excluded, so nothing can move; remove this", "on_excluded")
        if self.on_excluded != "skip" and not self.calendar:
            raise InvalidInput("nothing is excluded without a calendar; name one, or remove this", "on_excluded")
        if self.calendar and self.cron == ONCE:
            raise InvalidInput("@once runs when it is activated, on any day; use at, or remove this", "calendar")
        if not reads_the_clock(vars(self)):
            for key in CLOCK_CHANGE_KEYS:
                if getattr(self, key) != ScheduleKeys.model_fields[key].default:
                    raise InvalidInput(f"clock changes do not move {'every' if self.every else ONCE}; remove this", key)

    def own_schedule(self) -> dict[str, Any]:
        """Return the schedule alone, without defaults, so that two that mean the same compare equal."""
        return self.model_dump(mode="json", include=set(ScheduleKeys.model_fields), exclude_defaults=True)


class ScheduleSpec(ScheduleKeys):
    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_schedule()
        return self

    @property
    def has_clock(self) -> bool:
        return True

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def expression(self) -> str:
        """The rule as written, with the keys that choose its days: a cron expression alone would read as all of it."""
        written = self.own_schedule()
        parts = [f"{self.kind} {written[self.kind]}" if self.kind in ("every", "at") else written[self.kind]]
        if self.except_at:
            parts.append(f"except_at: {', '.join(_first_few(self.except_at))}")
        if self.business_day:
            parts.append(f"business_day: {', '.join('last' if day == -1 else str(day) for day in self.business_day)}")
        if self.calendar:
            parts.append(f"calendar: {', '.join(self.calendar)}")
        if self.on_excluded != "skip":
            parts.append(f"on_excluded: {self.on_excluded}")
        return " · ".join(parts)

    @property
    def needs_anchor(self) -> bool:
        """Whether the due times depend on when the trigger was first activated."""
        if self.rrule and not self.start:
            parts = parse_rrule(self.rrule)
            return parts.interval > 1 or parts.count is not None or parts.takes_day_from_start
        return self.cron == ONCE or self.counts_from_activation

    @property
    def counts_from_activation(self) -> bool:
        """Whether it is an interval with no start. For an external job, that counts anew from each report."""
        return self.every is not None and not self.start

    def timetable(self, anchor: int, calendars: dict[str, Any] | None = None) -> Timetable:
        """Return the due times. `anchor` is the first activation; `calendars` holds those named, as written."""
        zone = get_zone(self.timezone)
        start = first_instant(parse_moment(self.start), zone) if self.start else 0
        rule: Rule
        if self.every:
            start = start if self.start else anchor + int(self.every)
            rule = Interval(start, int(self.every))
        elif self.cron == ONCE:
            rule = Once(max(start, anchor))
        elif self.cron:
            rule = self._on_clock(parse_cron(self.cron), zone)
        elif self.rrule:
            rule = self._on_clock(recurrence(self.rrule, self.start, zone, anchor), zone)
        elif isinstance(at := parse_moment(self.at), datetime) and at.tzinfo:
            rule = Once(first_instant(at, zone))
        else:
            rule = self._on_clock(Once(wall_time(at)), zone)
        table = Timetable(rule, zone, start)
        if self.end:
            table.end = last_instant(parse_moment(self.end), zone)
        until = parse_rrule(self.rrule).until if self.rrule else None
        if isinstance(until, datetime) and until.tzinfo and self.on_excluded == "skip":
            # The pattern ends at a wall time, which a repeated hour shows twice.
            table.end = min(table.end, last_instant(until, zone))
        if self.calendar or self.business_day:
            self._keep_to_open_days(table, calendars or {})
        return table

    def _on_clock(self, pattern: WallPattern, zone: ZoneInfo) -> WallClock:
        if self.except_at:
            pattern = Except(pattern, map(parse_moment, self.except_at), zone)
        return WallClock(pattern, zone, self.on_gap, self.on_repeat)

    def _keep_to_open_days(self, table: Timetable, calendars: dict[str, Any]) -> None:
        closures, plain = closures_of(self.calendar, calendars), table.rule
        table.holiday_places = closures.places
        days = business_days(closures, tuple(self.business_day)) if self.business_day else open_days(closures)
        if isinstance(plain, WallClock):
            pattern = OnDays(plain.pattern, days, get_zone("UTC"), self.on_excluded, plain.pattern.frequent)
            table.rule = replace(plain, pattern=pattern)
        else:
            table.rule = OnDays(plain, days, table.zone, self.on_excluded, False, self.on_gap, self.on_repeat)
        if not self.business_day:
            table.exclusions = Exclusions(plain, table.rule, table.zone, closures, self.on_excluded)

    def describe(self) -> str:
        """Return the schedule as one sentence, without its zone."""
        sentence = self._days_in_words(self._rule_in_words())
        sentence += f", from {_in_words(self.start)}" if self.start else ""
        if self.rrule:
            parts = parse_rrule(self.rrule)
            sentence += f", until {_in_words(parts.until)}" if parts.until else ""
            sentence += f", for {counted(parts.count, 'occurrence')}" if parts.count else ""
        sentence += f", until {_in_words(self.end)}" if self.end else ""
        if self.except_at:
            sentence += f", but not on {join_words(_first_few(list(map(_in_words, self.except_at))), 'or')}"
        sentence += f", {counted(self.max_fires, 'time')} in all" if self.max_fires else ""
        return sentence + (f", starting up to {duration_in_words(self.jitter)} later" if self.jitter else "")

    def _rule_in_words(self) -> str:
        if self.every:
            words = duration_in_words(self.every)
            return f"Every {words.removeprefix('1 ') if self.every in (1, 60, 3600) else words}"
        if self.cron:
            return "Once, when first activated" if self.cron == ONCE else describe_cron(parse_cron(self.cron))
        if self.rrule:
            origin = start_wall(self.start, get_zone(self.timezone)) if self.start else None
            return describe_rrule(parse_rrule(self.rrule), origin)
        return f"Once, on {_in_words(self.at)}"

    def _days_in_words(self, rule: str) -> str:
        noun = "calendars" if len(self.calendar) > 1 else "calendar"
        names = f"the {noun} {join_words(self.calendar)}" if self.calendar else ""
        if self.business_day:
            days = f"on {position_words(self.business_day)} business day of the month"
            days += f" under {names}" if names else ""
            return rule.replace("every day", days) if rule.endswith(" every day") else f"{rule}, but only {days}"
        if names and self.on_excluded != "skip":
            return f"{rule}, moved to the {self.on_excluded} open day from days excluded by {names}"
        return f"{rule}, except on days excluded by {names}" if names else rule


class NoSchedule(ScheduleSpec):
    """What a trigger without a clock has for a schedule: a zone and `max_fires`, and no due times."""

    def check_schedule(self) -> None:
        pass

    @property
    def has_clock(self) -> bool:
        return False

    @property
    def kind(self) -> str:
        return ""

    @property
    def expression(self) -> str:
        return ""

    def timetable(self, anchor: int, calendars: dict[str, Any] | None = None) -> Timetable:
        return Timetable(Once(-1), get_zone(self.timezone))

    def describe(self) -> str:
        return "No schedule"


def read_schedule(stored: Any) -> ScheduleSpec:
    is_clockless = isinstance(stored, dict) and stored.keys() <= KEYS_OF_EVENTS
    return (NoSchedule if is_clockless else ScheduleSpec).parse(stored)


def read_saved_schedule(saved: Any) -> ScheduleSpec:
    """As `read_schedule`, but quicker for a bare cron expression and zone, which were validated when they were saved.

    If one of those is corrupt, its `timetable` raises instead.
    """
    is_plain = isinstance(saved, dict) and "cron" in saved and saved.keys() <= {"cron", "timezone"}
    if is_plain and all(type(value) is str for value in saved.values()):
        return _plain_cron().model_copy(update=saved)
    return read_schedule(saved)


@cache
def _plain_cron() -> ScheduleSpec:
    return ScheduleSpec.parse({"cron": "@daily"})


def _first_few(texts: list[str]) -> list[str]:
    return texts if len(texts) <= 3 else [*texts[:2], f"{len(texts) - 2:,} more"]


def _in_words(text: object) -> str:
    moment = parse_moment(text)
    words = f"{moment.day} {moment:%b %Y}"
    if isinstance(moment, datetime):
        words += f" at {moment:%H:%M}{f':{moment:%S}' if moment.second else ''} {moment.tzname() or ''}"
    return words.strip()


class NamedSchedule(ScheduleSpec):
    """A schedule that several triggers can share."""

    name: Name
    renamed_from: Name | None = None
    description: Text = ""
