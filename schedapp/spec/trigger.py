"""A schedule bound to a job, with its policies and overrides."""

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
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleKeys

Missed = Literal["latest", "skip", "all"]
Overlap = Literal["skip", "queue", "replace", "allow"]
OverlapInForce = Overlap | Literal["wait"]  # The last is the default under `missed: all`.


def _pinned(value: object) -> object:
    return None if str(value).strip().lower() == "latest" else value


class TriggerSpec(ScheduleKeys):
    name: Name
    renamed_from: Name | None = None
    description: Text = ""
    schedule: Name | None = None
    missed: Annotated[Missed, AnyCase] = "latest"
    max_late: PositiveDuration | None = None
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.schedule is None:
            self.check_schedule()
        elif own := sorted(self.model_fields_set & ScheduleKeys.model_fields.keys()):
            raise InvalidInput(f"this trigger uses the schedule {self.schedule!r}; set {own[0]} there", own[0])
        if self.wait_for_interval and self.fires_once:
            raise InvalidInput("it fires once, so there is no interval to wait for; remove this", "wait_for_interval")
        if self.trigger_time_input_key in self.inputs:
            raise InvalidInput("this input is given a value in inputs too; remove one", "trigger_time_input_key")
        return self

    def without_schedule(self) -> dict[str, Any]:
        left_out = {"renamed_from", "schedule", *ScheduleKeys.model_fields}
        return self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
