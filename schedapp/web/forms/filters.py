"""The filters of the lists, which arrive in their addresses."""

from typing import Any

from django import forms

from schedapp.models.enums import Door
from schedapp.reports.history import audit
from schedapp.reports.history.runs import RunFilter
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import JobField, LineField, ListField, MomentField, NumberField, TriggerField, text_input


class SearchFilter(Form):
    q = LineField(required=False)
    show = LineField(required=False)


class TimelineQuery(SearchFilter):
    range = LineField(required=False)
    at = MomentField(required=False)


class JobFilter(SearchFilter):
    label = ListField(required=False)


class TriggerFilter(SearchFilter):
    label = LineField(required=False)
    sort = LineField(required=False)


class TriggerActionForm(Form):
    do = LineField(required=False)
    trigger = ListField(required=False)
    matching = forms.BooleanField(required=False)
    confirmed = forms.BooleanField(required=False)

    def clean_trigger(self) -> list[int]:
        return [int(text) for text in self.cleaned_data["trigger"] if text.isdecimal() and len(text) < 18]


class RunFilterForm(Form):
    job = JobField(deleted_too=True)
    trigger = TriggerField(required=False)
    backfill = NumberField(error_messages={"invalid": "give a backfill's number"})
    state = LineField(required=False)
    kind = LineField(required=False)
    label = ListField(required=False)
    to = MomentField(required=False, is_end=True)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["from"] = MomentField(required=False)

    def run_filter(self) -> RunFilter:
        values = self.values()
        return RunFilter(
            job=values["job"],
            trigger=values["trigger"],
            backfill_id=values["backfill"],
            state=values["state"].lower(),
            kind=values["kind"].lower(),
            labels=tuple(values["label"]),
            since=values["from"],
            until=values["to"],
        )


def _term(label: str, widget: forms.Widget | type[forms.Widget]) -> forms.CharField:
    return forms.CharField(label=label, required=False, empty_value=None, widget=widget)


class AuditFilter(Form):
    subject = _term("Name contains", text_input(type="search"))
    actor = _term("Who", text_input())
    action = _term("Kind", forms.Select)
    door = _term("Via", forms.Select(choices=[("", "Any"), *((door, door) for door in Door)]))
    since = _term("From", text_input(type="date"))
    until = _term("To", text_input(type="date"))
    job = _term("Job", forms.HiddenInput)
    trigger = NumberField(widget=forms.HiddenInput)
    run = NumberField(widget=forms.HiddenInput)
    before = NumberField(widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, is_admin: bool) -> None:
        super().__init__(*arguments)
        kinds = audit.KINDS + audit.ADMIN_KINDS if is_admin else audit.KINDS
        choices = {"": "Any", **{kind: kind.capitalize() for kind in kinds}}
        asked = self.data.get("action", "")  # A link may name one action, such as `trigger.paused`.
        choices.setdefault(asked, asked)
        self.fields["action"].widget.choices = choices.items()

    def query(self) -> audit.AuditQuery:
        values = self.values()
        return audit.AuditQuery.parse({name: values[name] for name in audit.AuditQuery.model_fields})
