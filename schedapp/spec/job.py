"""A job: a graph of steps, and the triggers that start it."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from schedapp.spec.alerts import AlertSpec
from schedapp.spec.base import (
    Count,
    Inputs,
    Labels,
    Name,
    OneOrMany,
    PositiveDuration,
    Text,
    refuse_repeats,
    shorthand,
    variable_name,
)
from schedapp.spec.events import BY_SCHEDULE, supplied_parameters
from schedapp.spec.external import EXTERNAL, HAS_NO_EFFECT, refuse_idle_keys
from schedapp.spec.fan_out import InputSource
from schedapp.spec.parameters import Parameter, fit_inputs
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.spec.step import BUNDLE_KEYS, StepSettings, StepSpec, is_of_use, laid_over
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, kind_of
from schedapp.spec.trigger import TriggerSpec

MAX_STEPS = 500
ONLY_STEP = "main"
_STEP_KEYS = frozenset(StepSettings.model_fields)
_SET_BY_DEPLOY = {"folder", *BUNDLE_KEYS}
IDLE_WHEN_EXTERNAL = _STEP_KEYS - {EXTERNAL, "timeout"} | {"inputs", "parameters", "max_active_runs", "run_timeout"}
_WHEN_WITHOUT_NEEDS = "a step that needs no other starts at once, whatever this says; add needs, or remove it"


class JobSettings(StepSettings):
    team: Name | None = None
    labels: Labels = Field(default_factory=dict)
    inputs: Inputs = Field(default_factory=dict)
    max_active_runs: Count | None = None
    run_timeout: PositiveDuration | None = None
    alerts: Annotated[list[Annotated[AlertSpec, shorthand("channels", AlertSpec)]], OneOrMany] = Field(
        default_factory=list
    )


class JobSpec(JobSettings):
    name: Name
    renamed_from: Name | None = None
    description: Text = ""
    parameters: list[Parameter] | None = None
    steps: list[StepSpec] = Field(default_factory=list, max_length=MAX_STEPS)
    triggers: Annotated[list[TriggerSpec], OneOrMany] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_external()
        self._check_fan_outs()
        steps = self.resolved_steps()
        if self.steps:
            self._check_graph(steps)
        else:
            StepSpec.parse(steps[0])
        self._check_settings(steps)
        refuse_repeats((trigger.name for trigger in self.triggers), "triggers")
        for index, trigger in enumerate(self.triggers):
            if trigger.revision is None:
                supplied = () if trigger.automation == BY_SCHEDULE else supplied_parameters(trigger.without_schedule())
                self.fit(trigger.inputs, trigger.trigger_time_input_key, "triggers", index, supplied=supplied)
        return self

    def _check_external(self) -> None:
        for index, step in enumerate(self.steps):
            if step.external:
                message = "only a whole job can be external; make this a job of its own"
                raise InvalidInput(message, "steps", index, EXTERNAL)
        if not self.external:
            return
        for key in ("steps", *STEP_KINDS):
            if key != EXTERNAL and getattr(self, key):
                raise InvalidInput(f"an external job runs elsewhere, so it has no {key}; remove one of the two", key)
        for key in sorted(self.model_fields_set & IDLE_WHEN_EXTERNAL):
            raise InvalidInput(HAS_NO_EFFECT, key)
        for index, trigger in enumerate(self.triggers):
            refuse_idle_keys(trigger.without_schedule(), "triggers", index)

    def _check_fan_outs(self) -> None:
        if self.steps and self.for_each is not None:
            raise InvalidInput("this belongs to one step; move it there", "for_each")
        declared = [parameter.name for parameter in self.parameters or ()]
        # Not its triggers' inputs: a revision is stored without its triggers, and must pass this check again.
        names = [*(step.name for step in self.steps), *declared, *self.inputs]
        for index, step in enumerate(self.steps or [self]):
            path, source = ("steps", index) if self.steps else (), step.for_each
            on_each_worker = (step if "on_each_worker" in step.model_fields_set else self).on_each_worker
            if source is not None and on_each_worker:
                raise InvalidInput("a step has either for_each or on_each_worker; remove one", *path, "for_each")
            if source is None and not on_each_worker and "max_parallel" in step.model_fields_set:
                raise InvalidInput(
                    "this limits the items of a for_each; add one, or remove this", *path, "max_parallel"
                )
            if isinstance(source, str) and source not in names:
                advice = did_you_mean(source, names) or f"; if a trigger or a run gives it, write {{input: {source}}}"
                raise InvalidInput(f"there is no step or input {source!r}{advice}", *path, "for_each")
            if isinstance(source, InputSource) and self.parameters is not None and source.input not in declared:
                message = f"there is no parameter {source.input!r}{did_you_mean(source.input, declared)}"
                raise InvalidInput(message, *path, "for_each")

    def _check_settings(self, steps: list[dict[str, Any]]) -> None:
        """Find the faults that show only once the job's keys are laid beneath its steps'."""
        for key in sorted(self.model_fields_set & KIND_SPECIFIC_SETTINGS - _SET_BY_DEPLOY):
            if not is_of_use(key, steps):
                raise InvalidInput("this has no effect on any of the job's steps; remove it", key)
        if self.when != "all_success" and not is_of_use("when", steps):
            raise InvalidInput(_WHEN_WITHOUT_NEEDS, "when")
        for index, step in enumerate(steps):
            path = ("steps", index) if self.steps else ()
            if self.steps and self.steps[index].when != "all_success" and not step.get("needs"):
                raise InvalidInput(_WHEN_WITHOUT_NEEDS, *path, "when")
            if step.get("code") and step.get("django_settings"):
                message = (
                    "a Django project runs in place, and this step has stored code; set this in its file, and deploy"
                )
                raise InvalidInput(message, *path, "django_settings")
            if step.get("mounts") and not step.get("image"):
                raise InvalidInput("mounts need an image; name one", *path, "mounts")
            if "args" in step and not step.get("image"):
                raise InvalidInput("args go to an image's entry point; name the image, or use shell", *path, "args")
            if step.get("image") and step.get("background") == "leave":
                raise InvalidInput("nothing can be left running in a container; use wait or stop", *path, "background")
            if step.get("env_file") and isinstance(cache := step.get("cache"), dict) and not cache.get("version"):
                advice = "move its values to env_vars or secrets, or give the cache a version to change with it"
                raise InvalidInput(f"the cache cannot tell when an env_file changes; {advice}", *path, "cache")

    def _check_graph(self, steps: list[dict[str, Any]]) -> None:
        if kind := kind_of(vars(self)):
            raise InvalidInput(f"a job has either steps or {kind.key}; move this into a step", kind.key)
        refuse_repeats((step.name for step in self.steps), "steps")
        needs = {step["name"]: step.get("needs", []) for step in steps}
        for index, step in enumerate(self.steps):
            for need in step.needs:
                if need not in needs:
                    message = f"there is no step {need!r}{did_you_mean(need, list(needs))}"
                    raise InvalidInput(message, "steps", index, "needs")
        self._check_output_variables()
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"these steps form a cycle: {' needs '.join(cycle)}; remove one link"
            raise InvalidInput(message, "steps", list(needs).index(cycle[0]), "needs") from None

    def _check_output_variables(self) -> None:
        """Refuse two outputs that would be given in one variable. A name outside ASCII has no usable variable."""
        variables = {step.name: variable_name(step.name) for step in self.steps if step.name.isascii()}
        for index, step in enumerate(self.steps):
            if not step.kind.reads_variables:
                continue
            owners: dict[str, str] = {}
            for need in step.needs:
                if need in variables and (other := owners.setdefault(variables[need], need)) != need:
                    message = f"{other!r} and {need!r} would share SCHEDAPP_OUTPUT_{variables[need]}; rename one"
                    raise InvalidInput(message, "steps", index, "needs")

    def fit(
        self, inputs: dict[str, Any], time_input: str | None, *path: str | int, supplied: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return the job's inputs with `inputs` laid over them, checked against any parameters that it declares.

        Parameters in `supplied` get their values from an event, and so are not required here.
        """
        merged = self.inputs | inputs
        if self.parameters is None:
            return merged
        parameters = [p.model_copy(update={"required": False}) if p.name in supplied else p for p in self.parameters]
        return fit_inputs(parameters, merged, time_input, *path, "inputs")

    def resolved_steps(self) -> list[dict[str, Any]]:
        """Return each step as written, with the job's defaults filled in."""
        defaults = self.model_dump(mode="json", include=self.model_fields_set & _STEP_KEYS, exclude_unset=True)
        if not self.steps:
            return [self._with_source({"name": ONLY_STEP, **defaults})]
        return [self._with_source(laid_over(defaults, step.written())) for step in self.steps]

    def _with_source(self, step: dict[str, Any]) -> dict[str, Any]:
        """A name under `for_each` is another step, which this one then needs; or else an input."""
        if not isinstance(source := step.get("for_each"), str):
            return step
        if any(other.name == source for other in self.steps):
            return step | {"needs": list(dict.fromkeys([*step.get("needs", ()), source]))}
        return step | {"for_each": {"input": source}}

    def definition(self) -> dict[str, Any]:
        """Return what a revision holds: everything but the job's name and its triggers."""
        return self.written("name", "renamed_from", "triggers")
