"""Forms for the calendar, its feeds, and pauses."""

from datetime import datetime
from typing import Any, cast

from django import forms

from schedapp.models.scope import Scope, TeamIds
from schedapp.timetable.instants import DAY, END_OF_TIME
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import DayField, JobField, LineField, MomentField, NumberField, text_input
from schedapp.web.middleware.display_zone import shown_zone


class ScopeForm(Form):
    job = JobField(help_text="Leave it empty for every job.")
    label = LineField(
        required=False, help_text="Only triggers with this label.", widget=text_input(placeholder="env=prod")
    )

    def scope(self, team_ids: TeamIds) -> Scope:
        job = self.cleaned_data["job"]
        return Scope(job_id=job.pk if job else None, label=self.cleaned_data["label"], team_ids=team_ids)


class FeedForm(ScopeForm):
    field_order = ["name"]

    name = LineField(help_text="What calendar programs call it.", widget=text_input(placeholder="Nightly jobs"))


class CalendarForm(ScopeForm):
    date = DayField(required=False)


class AgendaQuery(Form):
    at = NumberField(END_OF_TIME - 400 * DAY)
    span = NumberField(2 * DAY)
    skip = NumberField(10**6)


class WhyQuery(Form):
    trigger = NumberField()
    at = LineField(required=False)
    q = LineField(required=False)


class SkipForm(Form):
    due = MomentField()
    undo = forms.BooleanField(required=False)


class PauseUntilForm(Form):
    def __init__(self, now: datetime, **options: Any) -> None:
        super().__init__(**options)
        self.fields["until"] = MomentField(after=now)


class MaintenanceForm(Form):
    label = LineField(
        required=False, help_text="Leave it empty to pause everything.", widget=text_input(placeholder="env=prod")
    )
    start = MomentField(label="From", required=False, widget=text_input(placeholder="Now"))
    until = MomentField(help_text="A time, or how long it lasts.", widget=text_input(placeholder="2h"))
    note = LineField(
        required=False,
        help_text="Shown to anyone who asks why a job did not run.",
        widget=text_input(placeholder="Database upgrade"),
    )

    def __init__(self, now: datetime, **options: Any) -> None:
        super().__init__(**options)
        self.now = now
        self.fields["start"].help_text = f"A time such as 2027-03-14 22:00, in {shown_zone().key}."
        self._count_from(now, "start", "until")

    def clean_start(self) -> datetime:
        start: datetime = self.cleaned_data["start"] or self.now
        self._count_from(start, "until")
        return start

    def _count_from(self, moment: datetime, *names: str) -> None:
        for name in names:
            cast(MomentField, self.fields[name]).after = moment
