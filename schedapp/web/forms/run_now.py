"""The form for starting a run: a field for each of the job's parameters, or else for each of its inputs."""

import json
from datetime import datetime
from typing import Any

from django import forms
from django.utils.text import capfirst

from schedapp.engine.operations.run_settings import settings_without_trigger
from schedapp.models import Job, Trigger
from schedapp.spec.events import EVENT_INPUTS, FILES, WEBHOOK
from schedapp.spec.fan_out import InputSource
from schedapp.spec.parameters import Parameter, TypeName, ValueType, as_text
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.values import read_value
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import MomentField
from schedapp.web.middleware.display_zone import shown_zone

_TYPES: dict[type, TypeName] = {bool: "bool", float: "float", list: "list", dict: "dict"}
_EVENT_HINTS = {
    EVENT_INPUTS[FILES]: "The full path of a file, in place of one that arrives.",
    EVENT_INPUTS[WEBHOOK]: "JSON or text, in place of a delivery's body.",
}


class RunForm(Form):
    overwrite_cache = forms.BooleanField(
        label="Overwrite the cache",
        required=False,
        help_text="Cached steps run again, and their new outputs replace the stored ones.",
    )

    def __init__(self, target: Job | Trigger, now: datetime, **options: Any) -> None:
        super().__init__(**options)
        self._now = now
        self.fields["at"] = MomentField(
            after=now,
            required=False,
            label="Start at",
            help_text=f"A time in {shown_zone().key}, such as {now.year + 1}-01-31 09:00, or a delay such as 2h."
            " Left empty, it starts now.",
        )
        self.revision = target.revision if isinstance(target, Trigger) else target.current
        spec = self.revision.spec()
        settings = target.run_settings if isinstance(target, Trigger) else settings_without_trigger(target, spec)
        definition = self.revision.definition
        inputs = definition.get("inputs", {}) | settings.get("inputs", {})
        self._time_input = settings.get("time_input")
        self._is_typed = definition.get("parameters") is not None
        if self._is_typed:
            parameters = spec.parameters or []
        else:
            parameters = [_undeclared(name, value) for name, value in inputs.items()]
            parameters += [Parameter(name=self._time_input, type="datetime")] if self._time_input else []
            parameters += [Parameter(name=name, type="list") for name in self._lists() if name not in inputs]
        self._event = EVENT_INPUTS.get(target.automation) if isinstance(target, Trigger) else None
        if self._event and all(parameter.name != self._event for parameter in parameters):
            parameters = [Parameter(name=self._event, type="str"), *parameters]
        self._parameters = {f"input-{parameter.name}": parameter for parameter in parameters}
        for key, parameter in self._parameters.items():
            self.fields[key] = self._field(parameter, inputs.get(parameter.name, parameter.default))
        self.offers_overwrite = any(step.cache for step in self.revision.plan.steps.values())
        if settings.get("overwrite_cache"):
            overwrite = self.fields["overwrite_cache"]
            overwrite.initial = overwrite.disabled = True
            overwrite.help_text += " This trigger always does so."

    def _lists(self) -> list[str]:
        """Return the inputs that steps fan out over, which an event or a trigger may be the only one to give."""
        sources = (step.for_each for step in self.revision.plan.steps.values())
        return list(dict.fromkeys(source.input for source in sources if isinstance(source, InputSource)))

    def clean_at(self) -> datetime | None:
        at: datetime | None = self.cleaned_data["at"]
        if at and at < self._now:
            raise forms.ValidationError("This time has passed. Choose a later one, or leave it empty to start now.")
        return at

    def input_fields(self) -> list[forms.BoundField]:
        return [self[key] for key in self._parameters]

    def _field(self, parameter: Parameter, value: Any) -> forms.Field:
        is_time = parameter.name == self._time_input
        wanted = parameter.hint if self._is_typed else ValueType(type=parameter.type).hint
        text, hint = "" if is_time else as_text(value), f"{capfirst(wanted)}."
        options = [as_text(choice) for choice in parameter.choices] or (
            ["true", "false"] if parameter.type == "bool" else []
        )
        widget: forms.Widget = forms.TextInput()
        if options:
            if not text or parameter.nullable:
                options.insert(0, "")
            widget, hint = forms.Select(choices=[(option, option) for option in options]), ""
        elif parameter.type in ("list", "dict") or "\n" in text:
            widget = forms.Textarea({"rows": 4, "class": "mono", "spellcheck": "false"})
        if parameter.name == self._event:
            hint = _EVENT_HINTS[parameter.name]
        elif is_time:
            hint += " Left empty, it is the time at which the run is due."
        elif parameter.required and not text:
            hint += " Required."
        return forms.CharField(
            label=parameter.name, initial=text, help_text=hint.strip(), widget=widget, required=False, strip=False
        )

    def inputs(self) -> dict[str, Any]:
        """Return only what was changed, so that a later retry follows the definition in everything else."""
        given, problems = {}, list[Problem]()
        for key, parameter in self._parameters.items():
            text = self.cleaned_data[key].replace("\r\n", "\n")
            if key not in self.data or text == self.fields[key].initial.replace("\r\n", "\n"):
                continue
            try:
                if parameter.name == self._event == EVENT_INPUTS[WEBHOOK]:
                    given[parameter.name] = _read_body(text)
                else:
                    given[parameter.name] = text if self._is_typed else _read_undeclared(parameter, text)
            except InvalidInput as error:
                problems += error.under("inputs").problems
        if problems:
            raise InvalidInput(problems)
        return given

    def add_problem(self, problem: Problem) -> None:
        if problem.path[1:] and (key := f"input-{problem.path[1]}") in self.fields:
            self.add_error(key, str(Problem(problem.message, problem.path[2:])))
        else:
            self.add_error(None, str(problem))


def _undeclared(name: str, value: Any) -> Parameter:
    """An undeclared input keeps the type of the value that it replaces, though a whole number may gain a fraction."""
    if type(value) is int:
        return Parameter(name=name, type="float", one_of=[ValueType(type="int"), ValueType(type="float")])
    return Parameter(name=name, type=_TYPES.get(type(value), "str"))


def _read_undeclared(parameter: Parameter, text: str) -> Any:
    """Check the text against the type. As in a file, `1.10` stays text, since reading it would change it."""
    value = parameter.fit(text, parameter.name)
    return read_value(text.strip()) if parameter.type == "float" else value


def _read_body(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
