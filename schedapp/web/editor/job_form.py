"""The form of a job: its own settings, a form for each step, and one for each alert rule."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.http import QueryDict

from schedapp.engine.access import Actor
from schedapp.models import Channel, Job, Pool
from schedapp.spec.alerts import TROUBLE
from schedapp.spec.external import EXTERNAL
from schedapp.spec.job import IDLE_WHEN_EXTERNAL, MAX_STEPS, ONLY_STEP
from schedapp.spec.preview.job_cautions import with_outputs_renamed
from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, kind_of
from schedapp.timetable.lint.findings import Fix
from schedapp.web.editor.definition_form import BoundField, Conditions, DefinitionForm
from schedapp.web.editor.fields import (
    ChoiceField,
    Fields,
    ListField,
    MultipleChoiceField,
    PairsField,
    TextField,
    choices_of,
)
from schedapp.web.editor.step_fields import (
    CELERY,
    CELERY_FIELDS,
    GRAPH_FIELDS,
    RETRY_FIELDS,
    is_celery_step,
    kind_fields,
    setting_fieldsets,
)
from schedapp.web.presenters.teams import TEAM_HELP, team_choices

_FROM_JOB = "*"  # The `Row.origin` of the first step, once a one-step job has been split into steps.
_OF_ONE_STEP = (*STEP_KINDS, "for_each")  # Keys that a job with steps cannot have.
_MOST_OPEN_STEPS = 6
_ACTIONS = STEP_KINDS | {CELERY: STEP_KINDS["connector"]}
STARTED_HERE = [action for action in _ACTIONS if action != EXTERNAL]
_NAME = {"name": TextField("Job name", placeholder="nightly-report"), "description": TextField("Description")}
_ABOUT = {
    "inputs": PairsField("Inputs", "region=eu", "Numbers, lists and true or false are read as JSON.", typed=True),
    "labels": PairsField("Labels", "env=prod"),
    "max_active_runs": TextField("Most runs at a time", placeholder="No limit"),
    "run_timeout": TextField("Time limit for a whole run", placeholder="None, or 2h", help_text="Waits count too."),
}
_OCCASIONS = {
    "failed": "Failed",
    "recovered": "Recovered",
    "late": "Late",
    "long": "Running long",
    "missed": "Missed",
    "skipped": "Skipped",
    "deadline": "Past its deadline",
    "approval": "Awaiting approval",
    "succeeded": "Succeeded",
    "output": "Any output",
}
_ALERT_DETAILS = {
    "to": ListField("Email addresses", placeholder="The channel's own"),
    "remind_every": TextField("Remind every", placeholder="6h"),
    "late_after": TextField("Late after", placeholder="5m"),
    "long_after": TextField("Long after", placeholder="Far past its usual time"),
}


class StepForm(DefinitionForm):
    def __init__(
        self, fieldsets: list[tuple[str, Fields]], stored: dict[str, Any], posted: QueryDict | None, prefix: str
    ) -> None:
        kind = kind_of(stored)
        super().__init__(fieldsets, stored, posted, prefix, {"action": kind.key if kind else "shell"})
        if "celery.task" in self.fields and is_celery_step(stored):
            self.initial["action"] = CELERY

    def conditions(self, name: str) -> Conditions:
        key, _, below = name.partition(".")
        conditions: Conditions = {key: ["yes"]} if below and key in self.fields else {}
        if key == "project":
            conditions["action"] = ["manage"]
        elif "action" in self.fields and (key in _ACTIONS or key in KIND_SPECIFIC_SETTINGS):
            actions = (action for action, kind in _ACTIONS.items() if key == action or key in kind.settings)
            # For `manage`, the same key has a field among `PROJECT_FIELDS`, which is shown instead.
            has_twin = f"project.{key}" in self.fields
            conditions["action"] = [action for action in actions if not (has_twin and action == "manage")]
        elif "action" in self.fields and key in IDLE_WHEN_EXTERNAL:
            conditions["action"] = STARTED_HERE
        return conditions

    def value(self) -> dict[str, Any]:
        """If the kind of step was changed, drop what the new kind has no use for."""
        step = super().value()
        if "action" in self.fields and self["action"].data == EXTERNAL:
            step = {key: value for key, value in step.items() if key not in IDLE_WHEN_EXTERNAL}
            step[EXTERNAL] = step.get(EXTERNAL) or True
        if "action" in self.fields and self["action"].data == "args":
            step.setdefault("args", [])
        if "action" not in self.changed_data:
            return step
        if not (kind := _ACTIONS.get(self["action"].data)):
            raise InvalidInput("choose a kind of step")
        if kind.key == "approval":  # It needs none of its fields.
            step.setdefault("approval", {})
        if self["action"].data == CELERY and not is_celery_step(self.stored):
            edited = {self[name].path[-1]: value for name, value in self.cleaned_data.items() if name in CELERY_FIELDS}
            step["connector"] = {"type": CELERY, "config": edited}
        others = STEP_KINDS.keys() - {kind.key}
        return {key: value for key, value in step.items() if key not in others and kind.accepts(key)}


@dataclass
class Row:
    """A step or an alert rule. `origin` says which stored item it edits, and is empty for a new one."""

    number: int
    origin: str
    form: DefinitionForm
    is_open: bool = True


class JobForm:
    def __init__(self, job: Job | None, posted: QueryDict | None, actor: Actor) -> None:
        """The posted `do` adds, opens, moves or removes a row."""
        original = job.written(triggers=[]) if job else {}
        posted = posted.copy() if posted is not None else None
        self.original, self._posted = original, posted
        self._settings = setting_fieldsets(Pool.objects.order_by("name").values_list("name", flat=True))
        stored_steps = {step["name"]: step for step in original.get("steps", [])}
        stored_alerts = {str(index): rule for index, rule in enumerate(original.get("alerts", []))}
        rows = self._listed_rows("steps", list(stored_steps))
        stored_steps[_FROM_JOB] = {"name": ONLY_STEP} | {key: original[key] for key in _OF_ONE_STEP if key in original}

        def stored(number: int, origin: str) -> dict[str, Any]:
            step: dict[str, Any] = stored_steps.get(origin) or {"name": _new_step_name(number, stored_steps)}
            return step

        if posted is not None and posted.get("do") == "add steps" and "steps" in posted:
            rows = self._split_into_steps(posted) if len(rows) == 1 else rows
            last, new = rows[-2:]
            posted[f"step{new[0]}.needs"] = posted.get(f"step{last[0]}.name") or stored(*last)["name"]
        self.steps = [
            self._step(number, origin, stored(number, origin), len(rows) <= _MOST_OPEN_STEPS or not origin)
            for number, origin in rows
        ]
        self.alerts = [
            Row(number, origin, _alert_form(number, stored_alerts.get(origin, {}), posted))
            for number, origin in self._listed_rows("alerts", list(stored_alerts))
        ]
        naming: dict[str, TextField] = dict(_NAME)
        if teams := team_choices(actor):
            naming["team"] = ChoiceField("Team", teams, help_text=TEAM_HELP)
        fieldsets: list[tuple[str, Fields]] = [
            ("", naming if rows else naming | kind_fields(of_job=True)),
            ("", RETRY_FIELDS),
            ("Inputs, labels and limits", _ABOUT),
            *self._settings,
        ]
        if rows:  # A fan-out is one step's.
            fieldsets = [(title, fields) for title, fields in fieldsets if "for_each" not in fields]
        self.form = StepForm(fieldsets, original, posted, "job")

    def value(self) -> dict[str, Any]:
        job = self.form.value()
        for key, rows in (("steps", self.steps), ("alerts", self.alerts)):
            items = []
            for index, row in enumerate(rows):
                try:
                    items.append(row.form.value())
                except InvalidInput as error:
                    raise error.under(key, index) from None
            if items or job.get(key):
                job[key] = items or None
        if self.steps:
            job = {key: value for key, value in job.items() if key not in _OF_ONE_STEP}
            self._follow_renames(job["steps"])
        return {key: value for key, value in job.items() if value is not None}

    def field_at(self, path: Location) -> BoundField | None:
        form: DefinitionForm = self.form
        rows = {"steps": self.steps, "alerts": self.alerts}.get(str(path[0]) if path else "", [])
        if len(path) > 1 and isinstance(index := path[1], int) and index < len(rows):
            if not (row := rows[index]).is_open:
                rows[index] = self._step(row.number, row.origin, row.form.stored, True)
            form, path = rows[index].form, path[2:]
        return form.field_at(path or (form.texts.get("action", "name"),))

    def texts_after(self, fix: Fix) -> dict[str, str]:
        """Return the texts that apply a fix to its step's own window, or else to the job's, which the step inherits."""
        own = (row.form for row in self.steps if (step := row.form.value())["name"] == fix.step and "window" in step)
        form = next(own, self.form)
        return {form[key].html_name: text for key, text in fix.changes.items() if key in form.fields}

    def _listed_rows(self, key: str, stored: list[str]) -> list[tuple[int, str]]:
        """Return the number and origin of each row that the page lists under `key`, after the posted `do`."""
        if self._posted is None or key not in self._posted:
            return list(enumerate(stored))
        given = (value.partition(":") for value in self._posted.getlist(key)[: MAX_STEPS + 2])
        rows = [(int(number), origin) for number, _, origin in given if number.isdecimal() and len(number) < 7]
        command = self._posted.get("do")
        for index, (above, below) in enumerate(pairwise(rows)):
            if command in (f"lower {key} {above[0]}", f"raise {key} {below[0]}"):
                rows[index : index + 2] = below, above
                break
        if command == f"add {key}":
            rows.append((max((number for number, _ in rows), default=-1) + 1, ""))
        return [row for row in rows if command != f"remove {key} {row[0]}"]

    def _split_into_steps(self, posted: QueryDict) -> list[tuple[int, str]]:
        """Make what a one-step job runs its first step. Its other settings stay, as defaults for every step."""
        for name in (*kind_fields(), "for_each"):
            if f"job.{name}" in posted:
                posted.setlist(f"step0.{name}", posted.getlist(f"job.{name}"))
        return [(0, _FROM_JOB), (1, "")]

    def _step(self, number: int, origin: str, stored: dict[str, Any], must_open: bool) -> Row:
        """In a long job a step has no fields until it is asked for, which keeps the page and its preview quick."""
        posted = self._posted or QueryDict()
        if not (must_open or f"step{number}.name" in posted or posted.get("do") == f"open steps {number}"):
            return Row(number, origin, DefinitionForm([], stored, None), is_open=False)
        fieldsets: list[tuple[str, Fields]] = [
            ("", GRAPH_FIELDS | kind_fields()),
            ("Retries and time limit", RETRY_FIELDS),
            *self._settings,
        ]
        fieldsets = [(title, self._inheriting(fields)) for title, fields in fieldsets]
        return Row(number, origin, StepForm(fieldsets, stored, posted, f"step{number}"))

    def _inheriting(self, fields: Fields) -> Fields:
        inherited = (fields.keys() & self.original.keys()) - {"name", *STEP_KINDS}
        return {**fields, **{name: fields[name].inheriting(self.original[name]) for name in inherited}}

    def _follow_renames(self, steps: list[dict[str, Any]]) -> None:
        names = {step.get("name") for step in steps}
        renamed = {
            old: step["name"]
            for row, step in zip(self.steps, steps, strict=True)
            if (old := row.form.stored.get("name")) and old not in names and step.get("name")
        }
        for step in steps:
            if isinstance(source := step.get("for_each"), str):
                step["for_each"] = renamed.get(source, source)
            if renamed and step.get("needs"):
                step |= with_outputs_renamed(step, renamed)
                step["needs"] = [renamed.get(need, need) for need in step["needs"]]


def _new_step_name(number: int, taken: Collection[str]) -> str:
    """A new step has a name from the start, so that the one added after it can need it."""
    name = f"step-{number + 1}"
    while name in taken:
        name += "b"
    return name


def _alert_form(number: int, stored: dict[str, Any], posted: QueryDict | None) -> DefinitionForm:
    channels = choices_of(Channel.objects.order_by("name").values_list("name", flat=True))
    hint = "With none ticked, the default channels." if channels else "Channels are added under Alerts."
    main = {
        "channels": MultipleChoiceField("Tell", channels, help_text=hint),
        "on": MultipleChoiceField("When a run is", _OCCASIONS, initial=", ".join(TROUBLE)),
    }
    return DefinitionForm([("", main), ("Recipients and timing", _ALERT_DETAILS)], stored, posted, f"alert{number}")
