"""What starts a job, with its policies and overrides."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from schedapp.spec.base import (
    AnyCase,
    Count,
    InputName,
    Inputs,
    Labels,
    ListedName,
    Name,
    PositiveDuration,
    Text,
    VariableName,
)
from schedapp.spec.deadline import Deadline
from schedapp.spec.events import (
    BY_HAND,
    BY_SCHEDULE,
    EVENT_KEYS,
    EVENT_OVERLAPS,
    KEYS_BY_HAND,
    KEYS_OF_EVENTS,
    WEBHOOK,
    After,
    Files,
    Webhook,
)
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import KINDS, ScheduleKeys
from schedapp.spec.values import read_switch

Missed = Literal["latest", "skip", "all"]
Overlap = Literal["skip", "queue", "replace", "allow"]
OverlapInForce = Overlap | Literal["wait"]  # The last is the default under `missed: all`, and for events.
_CLOCK_KEYS = (*KINDS, "schedule")
_TIMING_KEYS = frozenset({*ScheduleKeys.model_fields, "schedule", "missed", "overlap", "max_late", "wait_for_interval"})


def automation_of(trigger: dict[str, Any]) -> str:
    """Return what starts a trigger that has these keys, which need not have been validated."""
    for key in EVENT_KEYS:
        if (value := trigger.get(key)) not in (None, False) and not (key == WEBHOOK and read_switch(value) is False):
            return key
    return BY_SCHEDULE if any(trigger.get(key) is not None for key in _CLOCK_KEYS) else BY_HAND


def idle_keys(automation: str) -> frozenset[str]:
    """Return the keys that would have no effect on a trigger with this automation."""
    if automation == BY_SCHEDULE:
        return frozenset()
    return _TIMING_KEYS - (KEYS_BY_HAND if automation == BY_HAND else KEYS_OF_EVENTS)


def _pinned(value: object) -> object:
    return None if str(value).strip().lower() == "latest" else value


class TriggerSpec(ScheduleKeys):
    name: Name
    renamed_from: Name | None = None
    description: Text = ""
    schedule: Name | None = None
    after: After | None = None
    webhook: Webhook = False
    files: Files | None = None
    missed: Annotated[Missed, AnyCase] = "latest"
    max_late: PositiveDuration | None = None
    deadline: Deadline | None = None
    # Unset is `skip`, except that under `missed: all`, which drops nothing, the fire waits its turn.
    overlap: Annotated[Overlap, AnyCase] | None = None
    wait_for_interval: bool = False
    auto_activate: bool = True
    revision: Annotated[Count | None, BeforeValidator(_pinned, json_schema_input_type=int | Literal["latest"])] = None
    inputs: Inputs = Field(default_factory=dict)
    trigger_time_input_key: InputName | None = None
    env_vars: dict[VariableName, Text] = Field(default_factory=dict)
    queue: ListedName | None = None
    interruptible: bool | None = None
    overwrite_cache: bool = False
    labels: Labels = Field(default_factory=dict)
    annotations: Labels = Field(default_factory=dict)
    custom_context: Labels = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_blank(cls, data: Any) -> Any:
        """A `cron:` with nothing after it is a slip, which would otherwise make a trigger that never fires."""
        if isinstance(data, dict) and automation_of(data) == BY_HAND:
            for key in (*_CLOCK_KEYS, *EVENT_KEYS):
                if data.get(key, False) is None:
                    raise InvalidInput("this is blank; fill it in, or remove it to run the trigger only by hand", key)
        return data

    @property
    def automation(self) -> str:
        return automation_of(vars(self))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.automation != BY_SCHEDULE:
            self._check_without_clock()
        elif self.schedule is None:
            self.check_schedule()
        elif own := sorted(self.model_fields_set & ScheduleKeys.model_fields.keys()):
            raise InvalidInput(f"this trigger uses the schedule {self.schedule!r}; set {own[0]} there", own[0])
        if self.wait_for_interval and self.fires_once:
            raise InvalidInput("it fires once, so there is no interval to wait for; remove this", "wait_for_interval")
        if self.trigger_time_input_key in self.inputs:
            raise InvalidInput("this input is given a value in inputs too; remove one", "trigger_time_input_key")
        return self

    def _check_without_clock(self) -> None:
        automation, given = self.automation, self.model_dump(exclude_defaults=True)
        for key in (*_CLOCK_KEYS, *EVENT_KEYS):
            if key in given and key != automation:
                raise InvalidInput(f"a trigger has either {automation} or {key}; give each a trigger of its own", key)
        if idle := sorted(given.keys() & idle_keys(automation)):
            if automation == BY_HAND:
                raise InvalidInput(f"this needs a schedule; give one of {', '.join(KINDS)}, or remove this", idle[0])
            raise InvalidInput(f"this is for schedules, and has no effect with {automation}; remove it", idle[0])
        if self.overlap and self.overlap not in EVENT_OVERLAPS:
            raise InvalidInput("an event is never dropped for overlapping; use queue or allow", "overlap")

    def without_schedule(self) -> dict[str, Any]:
        left_out = {"renamed_from", "schedule", *ScheduleKeys.model_fields}
        return self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
