"""Forms that turn into a definition as it would stand in a file. `spec` does the checking."""

from copy import deepcopy
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from schedapp.reports.catalog.revisions import as_yaml
from schedapp.spec.files.documents import Document
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.web.editor.step_fields import CELERY, CELERY_FIELDS, is_celery_step
from schedapp.web.presenters.teams import TEAM_HELP

_WHEN = {
    "cron": "Such as 30 2 * * *",
    "every": "Such as 15m",
    "at": "Once, such as 2030-03-14 09:30",
    "rrule": "Such as FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17",
    "timezone": "Such as Europe/London. UTC if left empty.",
}


def _text(help_text: str = "", required: bool = False) -> forms.CharField:
    return forms.CharField(required=required, help_text=help_text, widget=forms.TextInput({"class": "vTextField"}))


def _fits_a_line(text: str) -> bool:
    """A one-line field drops line breaks, and spaces at the ends."""
    return text.isprintable() and text == text.strip()


class DefinitionForm(forms.Form):
    """The keys in `plain` have a field each. All others are in `settings`, so that no key is out of reach or lost."""

    plain: dict[str, str] = {}  # Each key's help text.
    settings_help = ""

    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, written: dict[str, Any], version: object = "") -> None:
        keys = ("name", *self.plain)
        own = {key: written[key] for key in keys if key in written and _fits_a_line(str(written[key]))}
        rest = {key: value for key, value in written.items() if key not in own}
        super().__init__(data, initial=own | {"version": version, "settings": as_yaml(rest) if rest else ""})
        self.fields["name"] = _text(required=True)
        self.fields |= {key: _text(help_text) for key, help_text in self.plain.items()}
        self.fields["settings"] = forms.CharField(
            label="Other settings",
            required=False,
            strip=False,
            help_text=f"YAML, with the keys of a definition file: {self.settings_help}",
            widget=forms.Textarea({"class": "vLargeTextField", "rows": 14, "spellcheck": "false"}),
        )

    def written(self) -> dict[str, Any]:
        own = {key: self.cleaned_data[key] for key in ("name", *self.plain) if self.cleaned_data[key]}
        rest = self._document().data() or {}
        if not isinstance(rest, dict):
            raise InvalidInput([Problem("write keys and values, such as description: Nightly", file="settings")])
        if twice := own.keys() & rest.keys():
            raise InvalidInput("this is under Other settings too; keep one", twice.pop())
        return own | rest

    def refuse(self, error: InvalidInput) -> None:
        """Show each problem at its field, or at its line of the YAML."""
        for problem in error.problems:
            if problem.path and problem.path[0] in self.fields and problem.path[0] not in ("settings", "version"):
                self.add_error(str(problem.path[0]), problem.message)
            elif problem.path or problem.file == "settings":
                [found] = self._document().locate(InvalidInput([problem])).problems
                self.add_error("settings", str(Problem(found.message, found.path, line=found.line)))
            else:
                self.add_error(NON_FIELD_ERRORS, problem.message)

    def _document(self) -> Document:
        return Document("settings", self.data.get("settings", "").encode())


class JobForm(DefinitionForm):
    plain = {"description": "", "shell": "The command of a one-step job.", "python": "Or its function: module:function"}
    settings_help = "steps, http, inputs, retries, timeout, labels and so on."

    def __init__(self, data: Any, written: dict[str, Any], version: object, teams: dict[str, str]) -> None:
        if teams:
            self.plain = {"team": TEAM_HELP} | self.plain
        super().__init__(data, written, version)
        if teams:
            self.fields["team"].widget = forms.Select(choices=teams.items())


class ProjectJobForm(JobForm):
    """Also has fields for a command and for a Celery task, each with a list of the project's own."""

    plain = JobForm.plain | {
        "python": "Or its function or Django task: module:function",
        "manage": "Or its management command, with any arguments.",
    }
    _CELERY = {
        "task": ("Celery task", "Or the task that it sends to your Celery workers."),
        "kwargs": ("Its arguments", "One a line, such as customer=7"),
        "queue": ("Its Celery queue", "If left empty, the app routes it."),
    }

    def __init__(self, data: Any, written: dict[str, Any], version: object, teams: dict[str, str]) -> None:
        written, own = deepcopy(written), {}
        if is_celery_step(written):
            config = written["connector"]["config"]
            own = {key: config.pop(key) for key in self._CELERY if key in config}
            if written["connector"] == {"type": CELERY, "config": {}}:
                del written["connector"]
        super().__init__(data, written, version, teams)
        for key, (label, help_text) in self._CELERY.items():
            self.fields[key] = _text(help_text)
            self.fields[key].label = label
            if key in own:
                self.initial[key] = CELERY_FIELDS[f"celery.{key}"].to_text(own[key])
        self.fields["kwargs"].widget = forms.Textarea({"class": "vLargeTextField", "rows": 3})
        self.fields["settings"] = self.fields.pop("settings")
        for name, kind in {"python": "python", "manage": "manage", "task": CELERY}.items():
            self.fields[name].widget.attrs["data-picks"] = kind

    def clean_kwargs(self) -> Any:
        return CELERY_FIELDS["celery.kwargs"].from_text(self.cleaned_data["kwargs"])

    def written(self) -> dict[str, Any]:
        written = super().written()
        if not (own := {key: self.cleaned_data[key] for key in self._CELERY if self.cleaned_data[key]}):
            return written
        if "task" not in own:
            raise InvalidInput("choose the task, or clear its arguments and its queue", "task")
        connector = written.setdefault("connector", {"type": CELERY})
        config = connector.setdefault("config", {}) if isinstance(connector, dict) and is_celery_step(written) else None
        if not isinstance(config, dict) or own.keys() & config.keys():
            raise InvalidInput("this does not fit the connector under Other settings; keep one", "task")
        config |= own
        return written


class ScheduleForm(DefinitionForm):
    plain = {"description": "", **_WHEN}
    settings_help = "start, end, on_gap, on_repeat, calendar and so on."


class TriggerForm(DefinitionForm):
    plain = {"description": "", **_WHEN, "schedule": "Instead of the above: the name of a shared schedule."}
    settings_help = "after, missed, overlap, inputs, start, end, labels and so on."

    job = _text("The name of the job that it starts.", required=True)
