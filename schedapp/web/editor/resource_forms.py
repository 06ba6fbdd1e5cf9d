"""The forms of what jobs share: named schedules, calendars and pools."""

from dataclasses import replace
from datetime import date, datetime
from itertools import groupby
from typing import Any

from django.http import QueryDict

from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.changes import DeployResult
from schedapp.engine.transactions import write_transaction
from schedapp.models import Calendar, Pool, Schedule
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.problems import Location
from schedapp.timetable.date_ranges import join_range
from schedapp.timetable.days import to_day
from schedapp.timetable.instants import to_date
from schedapp.web.editor.definition_form import BoundField, DefinitionForm
from schedapp.web.editor.fields import Fields, LinesField, ListField, MultipleChoiceField, TextField
from schedapp.web.editor.schedule_form import ScheduleForm
from schedapp.web.editor.step_fields import DAYS

Resource = Schedule | Calendar | Pool


class BlackoutsField(LinesField):
    def to_text(self, value: Any) -> str:
        return super().to_text(join_range(each["from"], each.get("to"), each.get("name", "")) for each in value)


_FIELDS: dict[str, Fields] = {
    "schedules": {},
    "calendars": {
        "holidays": ListField(
            "Public holidays of", help_text="Countries, regions or markets.", placeholder="US, GB-ENG, NYSE", wide=True
        ),
        "weekends": MultipleChoiceField("Weekend days", DAYS),
        "blackouts": BlackoutsField(
            "Blackouts",
            help_text="One a line: a date or a range, then its name.",
            placeholder="2027-12-20..2027-12-31 Change freeze",
        ),
    },
    "pools": {"slots": TextField("Slots", help_text="How many of its steps can run at a time. 0 holds them all.")},
}


class ResourceForm(DefinitionForm):
    def __init__(self, key: str, row: Resource | None, posted: QueryDict | None) -> None:
        self.key, self.row = key, row
        original = row.written() if row else {}
        self.schedule = None
        if key == "schedules":
            self.schedule = ScheduleForm(row.definition if isinstance(row, Schedule) else None, posted)
            original = {name: original[name] for name in ("name", "description") if name in original}
        hint = "Whatever uses it follows a new name." if row else ""
        fields = {"name": TextField("Name", help_text=hint), "description": TextField("Description"), **_FIELDS[key]}
        super().__init__([("", fields)], original, posted, "own")

    def value(self) -> dict[str, Any]:
        return super().value() | (self.schedule.value() if self.schedule else {})

    def field_at(self, path: Location) -> BoundField | None:
        return super().field_at(path) or (self.schedule.field_at(path) if self.schedule else None)

    def save(self, actor: Actor, now: datetime, version: int | None, confirmed: bool) -> DeployResult:
        data, old_name = self.value(), self.row.name if self.row else None
        with write_transaction():
            if self.schedule:
                self.schedule.save_new_calendars(actor, now)
            return edit.save_shared(self.key, data, actor, now, old_name=old_name, version=version, confirmed=confirmed)


def coming_closures(calendar: CalendarSpec, today: date) -> list[tuple[date, date, str]]:
    """Return the first day, last day and name of each holiday and blackout in the next 12 months."""
    closures = replace(calendar.closures(), weekend=frozenset())
    year = range(to_day(today), to_day(today) + 366)
    spans = [(list(days), reason) for reason, days in groupby(year, closures.reason) if reason]
    return [(to_date(days[0]), to_date(days[-1]), reason) for days, reason in spans]
