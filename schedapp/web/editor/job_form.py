"""The form of a job: its own settings, a sheet for each step, and one for each alert rule."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from django.http import QueryDict

from schedapp.models import Channel, Pool
from schedapp.spec.alerts import TROUBLE
from schedapp.spec.job import MAX_STEPS, ONLY_STEP
from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.step_kinds import STEP_KINDS, kind_of
from schedapp.timetable.lint.findings import Fix
from schedapp.web.editor.definition_form import Control, DefinitionForm, Field, Option, Section, options
from schedapp.web.editor.fields import VALUES, WORDS
from schedapp.web.editor.step_fields import ACTION, RETRIES, WHEN, pairs, step_folds

_FROM_JOB = "*"  # The origin of the step that a one-step job's action moves into.
_MOST_OPEN_STEPS = 6
_NAME = [Control("name", "Job name", placeholder="nightly-report"), Control("description", "Description")]
_ABOUT = Section(
    "Inputs, labels and limits",
    [
        pairs("inputs", "Inputs", "Numbers, lists and true or false are read as JSON.", "region=eu", codec=VALUES),
        pairs("labels", "Labels", "", "team=data"),
        Control("max_active_runs", "Most runs at a time", placeholder="No limit"),
    ],
)
_STEP = [
    Control("name", "Step name", wide=True),
    Control("needs", "Needs", codec=WORDS, placeholder="Steps, with commas between"),
    WHEN,
]
_OCCASIONS = [
    *(Option("failed", "Failed"), Option("recovered", "Recovered"), Option("late", "Late")),
    *(Option("long", "Running long"), Option("missed", "Missed"), Option("skipped", "Skipped")),
    Option("output", "Any output"),
]


@dataclass
class Row:
    """One of a list. `origin` says which stored item it edits, and is empty for a new one."""

    number: int
    origin: str
    sheet: DefinitionForm
    is_open: bool = True

    @property
    def tag(self) -> str:
        return f"{self.number}:{self.origin}"


class JobForm:
    def __init__(self, original: dict[str, Any], posted: QueryDict | None) -> None:
        """`original` is the job as written, or empty. The posted `do` adds, opens, moves or removes a row."""
        posted = posted.copy() if posted is not None else None
        self.original, self._posted = original, posted
        self._folds = step_folds(list(Pool.objects.order_by("name").values_list("name", flat=True)))
        stored_steps = {step["name"]: step for step in original.get("steps", [])}
        stored_alerts = {str(index): rule for index, rule in enumerate(original.get("alerts", []))}
        tags = self._tags("steps", list(stored_steps))
        if posted is not None and posted.get("do") == "add steps" and len(tags) == 1:
            tags = self._split_into_steps(posted)
        stored_steps[_FROM_JOB] = {"name": ONLY_STEP} | {key: original[key] for key in STEP_KINDS if key in original}
        self.steps = [
            self._step(number, origin, stored_steps.get(origin, {}), len(tags) <= _MOST_OPEN_STEPS or not origin)
            for number, origin in tags
        ]
        alert_tags = self._tags("alerts", list(stored_alerts))
        rule_sections = _alert_sections() if alert_tags else []
        self.alerts = [
            Row(number, origin, DefinitionForm(f"alert{number}.", rule_sections, stored_alerts.get(origin, {}), posted))
            for number, origin in alert_tags
        ]
        sections = [Section("", _NAME + ([] if tags else ACTION)), Section("", RETRIES), _ABOUT, *self._folds]
        self.sheet = DefinitionForm(
            "job.", sections, original, posted, {} if tags else {"action": _action_of(original)}
        )

    def value(self) -> dict[str, Any]:
        job = _step_value(self.sheet)
        for key, rows in (("steps", self.steps), ("alerts", self.alerts)):
            items = []
            for index, row in enumerate(rows):
                try:
                    items.append(_step_value(row.sheet))
                except InvalidInput as error:
                    raise error.under(key, index) from None
            if items or job.get(key):
                job[key] = items or None
        if self.steps:
            job = {key: value for key, value in job.items() if key not in STEP_KINDS}
            self._follow_renames(job["steps"])
        return {key: value for key, value in job.items() if value is not None}

    def field_at(self, path: Location) -> Field | None:
        sheet = self.sheet
        rows = {"steps": self.steps, "alerts": self.alerts}.get(str(path[0]) if path else "", [])
        if len(path) > 1 and isinstance(index := path[1], int) and index < len(rows):
            if not (row := rows[index]).is_open:
                rows[index] = self._step(row.number, row.origin, row.sheet.original, True)
            sheet, path = rows[index].sheet, path[2:]
        return sheet.field_at(path or (sheet.texts.get("action", "name"),))

    def texts_after(self, fix: Fix) -> dict[str, str]:
        """What to put in the controls of the window that the fix's step has, or else inherits."""
        own = (row.sheet for row in self.steps if (step := row.sheet.value())["name"] == fix.step and "window" in step)
        sheet = next(own, self.sheet)
        return {sheet[key].name: text for key, text in fix.changes.items() if key in sheet.fields}

    def _tags(self, key: str, stored: list[str]) -> list[tuple[int, str]]:
        if self._posted is None or key not in self._posted:
            return list(enumerate(stored))
        given = (tag.partition(":") for tag in self._posted.getlist(key)[: MAX_STEPS + 2])
        tags = [(int(number), origin) for number, _, origin in given if number.isdecimal() and len(number) < 7]
        task = self._posted.get("do")
        for index, (above, below) in enumerate(pairwise(tags)):
            if task in (f"lower {key} {above[0]}", f"raise {key} {below[0]}"):
                tags[index : index + 2] = below, above
                break
        if task == f"add {key}":
            tags.append((max((number for number, _ in tags), default=-1) + 1, ""))
        return [tag for tag in tags if task != f"remove {key} {tag[0]}"]

    def _split_into_steps(self, posted: QueryDict) -> list[tuple[int, str]]:
        """What a one-step job runs becomes its first step. Its other settings stay, as defaults for every step."""
        for control in ACTION:
            if f"job.{control.name}" in posted:
                posted[f"step0.{control.name}"] = posted[f"job.{control.name}"]  # type: ignore[assignment]
        posted["step1.needs"] = ONLY_STEP
        return [(0, _FROM_JOB), (1, "")]

    def _step(self, number: int, origin: str, stored: dict[str, Any], must_open: bool) -> Row:
        """In a long job a step has no controls until it is asked for, which keeps the page and its preview quick."""
        posted = self._posted or QueryDict()
        if not (must_open or f"step{number}.name" in posted or posted.get("do") == f"open steps {number}"):
            return Row(number, origin, DefinitionForm("", [], stored, None), is_open=False)
        folds = [Section("Retries and time limit", RETRIES), *self._folds]
        sections = [Section(title, list(map(self._inheriting, controls))) for title, controls in folds]
        sections.insert(0, Section("", [*map(self._inheriting, _STEP), *ACTION]))
        sheet = DefinitionForm(f"step{number}.", sections, stored, self._posted, {"action": _action_of(stored)})
        return Row(number, origin, sheet)

    def _inheriting(self, control: Control) -> Control:
        """Says what a step gets from the job when this control is left blank."""
        if control.key == "name" or control.key not in self.original:
            return control
        choices = [choice if choice.value else Option("", "As the job's default") for choice in control.options]
        return replace(control, options=choices, placeholder=control.codec.show(self.original[control.key]))

    def _follow_renames(self, steps: list[dict[str, Any]]) -> None:
        names = {step.get("name") for step in steps}
        renamed = {
            old: step.get("name")
            for row, step in zip(self.steps, steps, strict=True)
            if (old := row.sheet.original.get("name")) and old not in names and step.get("name")
        }
        for step in steps:
            if renamed and step.get("needs"):
                step["needs"] = [renamed.get(need, need) for need in step["needs"]]


def _alert_sections() -> list[Section]:
    channels = options(Channel.objects.order_by("name").values_list("name", flat=True))
    hint = "With none ticked, the default channels." if channels else "An administrator adds channels under Alerts."
    main = [
        Control("channels", "Tell", hint, "checks", WORDS, channels, wide=True),
        Control("on", "When a run is", "", "checks", WORDS, _OCCASIONS, default=", ".join(TROUBLE), wide=True),
    ]
    more = [
        Control("to", "Email addresses", codec=WORDS, placeholder="The channel's own"),
        Control("remind_every", "Remind every", placeholder="6h"),
        Control("late_after", "Late after", placeholder="5m"),
        Control("long_after", "Long after", placeholder="Far past its usual time"),
    ]
    return [Section("", main), Section("Recipients and timing", more)]


def _action_of(step: dict[str, Any]) -> str:
    return (kind_of(step) or STEP_KINDS["shell"]).key


def _step_value(sheet: DefinitionForm) -> dict[str, Any]:
    step = sheet.value()
    if "action" not in sheet.fields or not sheet.is_changed("action"):
        return step
    action = sheet.texts["action"]
    others = set(STEP_KINDS) - {action}
    return {key: value for key, value in step.items() if key not in others and STEP_KINDS[action].accepts(key)}
