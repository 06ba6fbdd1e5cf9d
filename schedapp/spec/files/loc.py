"""Schedule and scheduled-job files in the format of FST's LOC."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, WrapValidator, model_validator

from schedapp.spec.base import AnyCase, Count, Moment, Name, OneOrMany, Spec, Text, ZoneName
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.schedule import NamedSchedule
from schedapp.timetable.durations import parse_duration

SCHEDULE_KEYS = frozenset({"repeatInterval", "startTime", "endTime"})
SCHEDULED_JOB_KEYS = frozenset({"scheduleId", "dataProcessPids"})
# A scheduled job is stored as its triggers, whose source is this and its name.
SOURCE_PREFIX = "scheduled job "

_UNITS = {"Day": 86_400, "Hour": 3600, "Minute": 60, "Second": 1}
_OUR_KEYS = {
    "end": ("endTime",),
    "cron": ("repeatInterval", "payload", "expression"),
    "every": ("repeatInterval", "payload", "count"),
}


def _spelled(*words: str) -> BeforeValidator:
    """Accept the words in any letter case, singular or plural."""
    known = {word.lower(): word for word in words}
    return BeforeValidator(lambda value: known.get(str(value).strip().lower().removesuffix("s"), value))


class TimeUnitPayload(Spec):
    count: Count
    unit: Annotated[Literal["Second", "Minute", "Hour", "Day"], _spelled(*_UNITS)]
    repeat_count: Count | None = Field(None, alias="repeatCount")


class CronPayload(Spec):
    expression: Text
    timezone: ZoneName = Field("UTC", alias="timeZone")


class RepeatInterval(Spec):
    type: Annotated[Literal["TimeUnit", "Cron"], _spelled("TimeUnit", "Cron")]
    payload: Annotated[
        dict[str, Any], BeforeValidator(lambda value: value, json_schema_input_type=TimeUnitPayload | CronPayload)
    ]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.schedule_keys()
        return self

    def schedule_keys(self) -> dict[str, Any]:
        if self.type == "Cron":
            cron = CronPayload.parse(self.payload, "payload")
            return {"cron": cron.expression, "timezone": cron.timezone}
        interval = TimeUnitPayload.parse(self.payload, "payload")
        return {"every": interval.count * _UNITS[interval.unit], "max_fires": interval.repeat_count}


class LocSchedule(Spec):
    name: Name
    description: Text = ""
    start: Moment | None = Field(None, alias="startTime")
    end: Moment | None = Field(None, alias="endTime")
    interval: RepeatInterval = Field(alias="repeatInterval")

    def as_schedule(self) -> NamedSchedule:
        own = {"name": self.name, "description": self.description, "start": self.start, "end": self.end}
        try:
            return NamedSchedule.parse(own | self.interval.schedule_keys())
        except InvalidInput as error:
            raise InvalidInput([Problem(p.message, _OUR_KEYS.get(p.field, p.path)) for p in error.problems]) from None


def _one_message(value: object, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("write latest, or a revision's number") from None


class Process(Spec):
    pid: Name  # A job's id or name.
    revision: Annotated[Count | Literal["latest"], AnyCase, WrapValidator(_one_message)] = "latest"


class ScheduledJob(Spec):
    name: Name
    description: Text = ""
    schedule: Name = Field(alias="scheduleId")  # A schedule's id or name.
    processes: Annotated[list[Process], OneOrMany] = Field(alias="dataProcessPids", min_length=1)

    @property
    def source(self) -> str:
        return SOURCE_PREFIX + self.name


def type_and_payload(schedule: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return a stored schedule in LOC's words. LOC has none for `at` and `rrule`."""
    if "every" in schedule:
        seconds = int(parse_duration(schedule["every"]))
        unit = next(unit for unit, size in _UNITS.items() if not seconds % size)
        limit = {"repeatCount": schedule["max_fires"]} if "max_fires" in schedule else {}
        return "TimeUnit", {"count": seconds // _UNITS[unit], "unit": unit, **limit}
    zone = {"timeZone": schedule.get("timezone", "UTC")}
    if "at" in schedule:
        return "Once", {"at": schedule["at"], **zone}
    kind = "RRule" if "rrule" in schedule else "Cron"
    return kind, {"expression": schedule.get(kind.lower()), **zone}
