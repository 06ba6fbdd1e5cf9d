"""The filters of the lists, which arrive in their addresses."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict

from schedapp.engine.operations.bulk import BulkAction
from schedapp.models.enums import Door
from schedapp.models.lookup import find_job, find_trigger
from schedapp.models.scope import TeamIds
from schedapp.reports.history import audit
from schedapp.reports.history.runs import RunFilter, jobs_containing
from schedapp.spec.moments import read_last, read_moment
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import (
    IdsField,
    LineField,
    ListField,
    MomentField,
    NumberField,
    TriggerField,
    ZoneField,
    text_input,
)
from schedapp.web.middleware.display_zone import shown_zone


class SearchFilter(Form):
    q = LineField(required=False)
    show = LineField(required=False)
    team = LineField(required=False)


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
    trigger = IdsField(required=False)
    matching = forms.BooleanField(required=False)
    confirmed = forms.BooleanField(required=False)


class RunFilterForm(Form):
    """Dates are read in `timezone`, and not in the reader's zone, so that an address lists the same runs for all."""

    job = LineField(required=False)
    search = LineField(required=False)
    trigger = TriggerField(required=False)
    backfill = NumberField(error_messages={"invalid": "give a backfill's number"})
    state = LineField(required=False)
    kind = LineField(required=False)
    label = ListField(required=False)
    team = LineField(required=False)
    last = LineField(required=False)
    to = LineField(required=False)
    timezone = ZoneField(required=False)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["from"] = LineField(required=False)

    def run_filter(self, now: datetime, team_ids: TeamIds) -> RunFilter:
        values = self.values()
        zone = values["timezone"]
        wanted = RunFilter(
            search=values["search"],
            trigger=values["trigger"],
            backfill_id=values["backfill"],
            state=values["state"].lower(),
            kind=values["kind"].lower(),
            labels=tuple(values["label"]),
            team_ids=team_ids,
            recent_since=read_last(values["last"], "last", now) if values["last"] else None,
            since=read_moment(values["from"], "from", zone) if values["from"] else None,
            until=read_moment(values["to"], "to", zone, is_end=True) if values["to"] else None,
        )
        return _with_job(wanted, values["job"]) if values["job"] else wanted


def _with_job(wanted: RunFilter, text: str) -> RunFilter:
    """The job box takes a whole name, `JOB/TRIGGER`, or part of a name."""
    try:
        if "/" in text:
            return replace(wanted, trigger=find_trigger(text))
        return replace(wanted, job=find_job(text, deleted_too=True))
    except NotFound as error:
        if not jobs_containing(text).exists():
            raise InvalidInput(str(error), "job") from None
    return replace(wanted, search=text)


class BulkForm(Form):
    """First it has the ticked runs or `matching`. After the question it has the runs that were `shown`."""

    do = forms.TypedChoiceField(choices=[(action, action) for action in BulkAction], coerce=BulkAction)
    run = IdsField(required=False)
    matching = forms.BooleanField(required=False)
    shown = IdsField(required=False)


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
    timezone = ZoneField(required=False, widget=forms.HiddenInput)

    def __init__(self, query: QueryDict, *, is_admin: bool, has_teams: bool = False) -> None:
        query = query.copy()
        # Dates keep the zone that they were chosen in, so that an address lists the same entries for everybody.
        if not (query.get("since") or query.get("until")):
            query["timezone"] = shown_zone().key
        super().__init__(query)
        self.fields["since"].label = f"From ({query.get('timezone') or 'UTC'})"
        kinds: tuple[str, ...] = audit.KINDS + audit.ADMIN_KINDS if is_admin else audit.KINDS
        kinds += ("team", "secret", "token") if has_teams else ()
        choices = {"": "Any", **{kind: kind.capitalize() for kind in kinds}}
        asked = self.data.get("action", "")  # A link may name one action, such as `trigger.paused`.
        choices.setdefault(asked, asked)
        self.fields["action"].widget.choices = choices.items()

    def query(self) -> audit.AuditQuery:
        values = self.values()
        return audit.AuditQuery.parse({name: values[name] for name in audit.AuditQuery.model_fields})
