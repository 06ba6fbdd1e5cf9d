"""Everything that one file declares."""

from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Base64Bytes, BeforeValidator, Field, model_validator

from schedapp.spec.base import (
    AnyCase,
    Count,
    FromText,
    Name,
    PositiveDuration,
    Spec,
    Text,
    ZoneName,
    matching,
    refuse_repeats,
)
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.events import EVENT_OVERLAPS
from schedapp.spec.external import IDLE_TRIGGER_KEYS, is_external
from schedapp.spec.files.limits import DEFINITION_KEYS, check_counts
from schedapp.spec.files.loc import SCHEDULE_KEYS, SCHEDULED_JOB_KEYS, LocSchedule, ScheduledJob
from schedapp.spec.job import IDLE_WHEN_EXTERNAL, JobSettings, JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import CLOCK_CHANGE_KEYS, NamedSchedule, reads_the_clock
from schedapp.spec.step import is_of_use, laid_over
from schedapp.spec.step_kinds import kind_of
from schedapp.spec.trigger import Missed, Overlap, automation_of, idle_keys
from schedapp.timetable.rules import OnGap, OnRepeat

_SCHEDULE_DEFAULTS = ("timezone", *CLOCK_CHANGE_KEYS)
_POLICY_DEFAULTS = ("missed", "overlap", "max_late")
COMMIT, UNCOMMITTED = r"[0-9a-f]{7,64}", "-dirty"  # The mark is the one that `git describe` uses.
Commit = Annotated[str, matching(rf"({COMMIT}({UNCOMMITTED})?)?", "give a git commit's hash, in lower case")]
_Source = Annotated[Text, Field(min_length=1, max_length=500)]


class Defaults(JobSettings):
    """Settings for every job of a file, and for their triggers."""

    timezone: ZoneName | None = None
    on_gap: Annotated[OnGap, AnyCase] | None = None
    on_repeat: Annotated[OnRepeat, AnyCase] | None = None
    missed: Annotated[Missed, AnyCase] | None = None
    overlap: Annotated[Overlap, AnyCase] | None = None
    max_late: PositiveDuration | None = None


class PoolSpec(Spec):
    name: Name
    renamed_from: Name | None = None
    description: Text = ""
    slots: Annotated[int, Field(ge=0, le=1_000_000), FromText]


class PinnedRevision(Spec):
    job: Name
    number: Count
    definition: dict[str, Any]


class Exported(Spec):
    # What an export carries besides definitions, so that it deploys on an empty installation.
    inactive: list[Text] = []  # `JOB/TRIGGER`: paused, or with no fire left. A new trigger of this name starts paused.
    from_code: list[Text] = []  # `JOB/TRIGGER`: set by a program, so that no file's deploy deletes it.
    revisions: list[PinnedRevision] = []
    code: dict[str, Base64Bytes] = {}  # Zip archives by digest.


def _listed(value: object) -> object:
    """Accept things keyed by name, instead of listed with a `name` each."""
    if not isinstance(value, dict):
        return value
    return [{"name": name, **item} if isinstance(item, dict) else item for name, item in value.items()]


def _pools(value: object) -> object:
    if isinstance(value, dict):
        value = {name: {"slots": item} if isinstance(item, int | float | str) else item for name, item in value.items()}
    return _listed(value)


def _by_name(spec: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=list[spec] | dict[str, dict[str, Any]])


class Definitions(Spec):
    """`defaults` is merged into the jobs while parsing, so that nothing later needs to know of it."""

    source: _Source | None = None
    defaults: Defaults | None = Field(None, exclude=True)
    jobs: Annotated[list[JobSpec], _by_name(JobSpec)] = []
    schedules: Annotated[list[NamedSchedule], _by_name(NamedSchedule)] = []
    calendars: Annotated[list[CalendarSpec], _by_name(CalendarSpec)] = []
    pools: Annotated[
        list[PoolSpec], BeforeValidator(_pools, json_schema_input_type=list[PoolSpec] | dict[str, int | dict[str, Any]])
    ] = []
    exported: Exported | None = None

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        check_counts(data)
        # `$schema` is for editors, and an `x-` key is a place for YAML anchors.
        data = {key: value for key, value in data.items() if key != "$schema" and not str(key).startswith("x-")}
        if not data.get("defaults"):
            return data
        defaults = Defaults.parse(data["defaults"], "defaults").written()
        if kind := kind_of(defaults):
            raise InvalidInput("each job says for itself what it does; move this there", "defaults", kind.key)
        timing = {key: defaults.pop(key) for key in _SCHEDULE_DEFAULTS if key in defaults}
        policies = {key: defaults.pop(key) for key in _POLICY_DEFAULTS if key in defaults}

        def fill_schedule(schedule: dict[str, Any]) -> dict[str, Any]:
            idle = () if reads_the_clock(schedule) else CLOCK_CHANGE_KEYS
            return laid_over({key: value for key, value in timing.items() if key not in idle}, schedule)

        def fill_trigger(trigger: dict[str, Any], policies: dict[str, Any]) -> dict[str, Any]:
            if idle := idle_keys(automation_of(trigger)):
                if policies.get("overlap") not in EVENT_OVERLAPS:
                    idle |= {"overlap"}
                useful = {key: value for key, value in (timing | policies).items() if key not in idle}
                return laid_over(useful, trigger)
            return laid_over(policies, trigger if trigger.get("schedule") else fill_schedule(trigger))

        def fill_job(job: dict[str, Any]) -> dict[str, Any]:
            triggers = job.get("triggers")
            idle = IDLE_WHEN_EXTERNAL | IDLE_TRIGGER_KEYS if is_external(job) else frozenset()
            fill = partial(fill_trigger, policies={key: value for key, value in policies.items() if key not in idle})
            triggers = _each([triggers] if isinstance(triggers, dict) else triggers, fill)
            listed = job.get("steps")
            steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
            useful = {
                key: value for key, value in defaults.items() if key not in idle and is_of_use(key, steps or [job])
            }
            return laid_over(useful, job | {"triggers": triggers})

        return data | {
            "jobs": _each(_listed(data.get("jobs")) or [], fill_job),
            "schedules": _each(_listed(data.get("schedules")) or [], fill_schedule),
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in DEFINITION_KEYS:
            refuse_repeats((item.name for item in getattr(self, key)), key)
        return self


def _each(items: Any, fill: Any) -> Any:
    """Apply `fill` to each mapping in a list. Anything of the wrong shape is left for validation to name."""
    return [fill(item) if isinstance(item, dict) else item for item in items] if isinstance(items, list) else items


class DefinitionFile(Spec):
    """Definitions, and where they came from."""

    source: _Source
    definitions: Definitions
    name: Text = ""  # The file, as problems name it. Several files can share a source.
    folder: Text | None = None  # The default `workdir`, when the file is on the server's machine.
    commit: Commit = ""
    loc: LocSchedule | ScheduledJob | None = None  # Set if that was its format.

    @classmethod
    def read(cls, data: object, source: str, name: str = "", folder: str | None = None, commit: str = "") -> Self:
        """Parse a file's plain data, in our format or LOC's. Problems name the file."""
        keys = data.keys() if isinstance(data, dict) else set[str]()
        loc: LocSchedule | ScheduledJob | None = None
        try:
            if keys & SCHEDULED_JOB_KEYS:
                loc, definitions = ScheduledJob.parse(data), Definitions()
            elif keys & SCHEDULE_KEYS:
                loc = LocSchedule.parse(data)
                definitions = Definitions(schedules=[loc.as_schedule()])
            else:
                definitions = Definitions.parse(data)
        except InvalidInput as error:
            raise InvalidInput([replace(problem, file=name) for problem in error.problems]) from None
        origin = {"source": source, "name": name, "folder": folder, "commit": commit}
        return cls.parse(origin | {"definitions": definitions, "loc": loc})


def holds_definitions(data: object) -> bool:
    """Return whether a file found in a folder is meant for us, perhaps with a slip in a key."""
    ours = [*DEFINITION_KEYS, *SCHEDULED_JOB_KEYS, "repeatInterval"]
    return isinstance(data, dict) and any(
        get_close_matches(str(key).lower(), ours, 1, 0.85) for key in list(data)[:100]
    )
