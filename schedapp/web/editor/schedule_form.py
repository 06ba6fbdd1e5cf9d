"""The form of a schedule, as the editor, the preview page and a named schedule's page all have it."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from django.forms import TextInput, Widget
from django.http import QueryDict
from django.utils import timezone

from schedapp.models import Calendar, Schedule
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.preview.fires import calendar_for
from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.schedule import KINDS, ScheduleSpec
from schedapp.timetable.lint.findings import Fix
from schedapp.web.editor import presets
from schedapp.web.editor.countries import countries
from schedapp.web.editor.definition_form import BoundField, DefinitionForm, Fieldset
from schedapp.web.editor.fields import (
    Cards,
    CheckboxField,
    Chips,
    ChoiceField,
    Choices,
    Fields,
    ListField,
    MultipleChoiceField,
    TextField,
    choices_of,
    hinted,
    only_if,
)

SHARED = "schedule"
ON_DEMAND = "none"
_OWN_KINDS = {
    "daily": "Daily",
    "weekly": "Weekly",
    "monthly": "Monthly",
    "every": "Interval",
    "at": "Once",
    "cron": "Cron",
    "rrule": "RRULE",
}


class CronField(TextField):
    wide = mono = True
    presets = (
        ("*/5 * * * *", "Every 5 minutes"),
        ("0 * * * *", "Hourly"),
        ("0 4 * * *", "Nightly"),
        ("0 9 * * MON-FRI", "Weekdays"),
        ("0 9 1 * *", "Monthly"),
    )


class MomentField(TextField):
    def to_text(self, value: Any) -> str:
        return str(value[:16] if value[16:] == ":00" else value)


class MomentPickerField(MomentField):
    def widget_for(self, text: str) -> Widget:
        """The browser's picker holds neither seconds nor an offset."""
        fits = re.fullmatch(r"([\d-]{10}T\d\d:\d\d)?", text)
        return TextInput({"type": "datetime-local" if fits else "text"})


def _for_own_kinds(fields: Fields) -> dict[str, TextField]:
    """Hide the fields where the schedule is a shared one, or there is none."""
    return only_if(fields, kind=list(_OWN_KINDS))


_EXPRESSIONS = {
    "cron": CronField("Cron expression", placeholder="30 2 * * *").only_if(kind=["cron"]),
    "every": TextField(
        "Every", help_text="Elapsed time, such as 15 minutes or 1h30m.", placeholder="15 minutes"
    ).only_if(kind=["every"]),
    "at": MomentPickerField("Date and time").only_if(kind=["at"]),
    "rrule": TextField(
        "Recurrence rule", placeholder="FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=9", wide=True, mono=True
    ).only_if(kind=["rrule"]),
}
_ZONE = _for_own_kinds({"timezone": TextField("Time zone", initial="UTC", datalist="zones", placeholder="UTC")})
_ON_EXCLUDED = {
    "skip": hinted("Do not run", "Nor does it count as a business day."),
    "next": hinted("Run on the next open day", "At the same time of day."),
    "previous": hinted("Run on the open day before", "At the same time of day."),
}
_OPEN_DAYS = {
    **_for_own_kinds({"on_excluded": ChoiceField("On a day left out", _ON_EXCLUDED, widget=Cards, initial="skip")}),
    "business_day": ListField(
        "Only on these business days of the month", placeholder="Such as 1, or last", wide=True
    ).only_if(kind=["cron", "rrule"]),
}
_ON_GAP = {
    "shift": hinted("Run when the clocks resume", "A 02:30 that does not exist runs at 03:00."),
    "skip": hinted("Skip it", "There is no run for that time."),
}
_ON_REPEAT = {
    "first": hinted("Run the first time", "Once, before the clocks go back."),
    "second": hinted("Run the second time", "Once, after the clocks go back."),
    "both": hinted("Run both times", "Two runs, usually an hour apart."),
}
_CLOCKS = _for_own_kinds(
    {
        "on_gap": ChoiceField("If the clocks skip its time", _ON_GAP, widget=Cards, initial="shift"),
        "on_repeat": ChoiceField("If its time happens twice", _ON_REPEAT, widget=Cards, initial="first"),
    }
)
_BOUNDS = _for_own_kinds(
    {
        "start": MomentField("Start", placeholder="Now, or 2027-03-14 09:30"),
        "end": MomentField("End", placeholder="Never, or 2027-12-31"),
        "max_fires": TextField("Stop after this many fires", placeholder="No limit"),
        "jitter": TextField(
            "Start up to this much later", help_text="A fixed delay for each trigger.", placeholder="0s"
        ),
    }
)


@cache
def _holiday_fields() -> dict[str, TextField]:
    """Made on first use, because the list of countries is slow to import."""
    return _for_own_kinds(
        {
            "holidays": ChoiceField("Leave out the holidays of", countries(), stored=False),
            "region": TextField("State or region", placeholder="Optional, such as CA", stored=False),
            "weekends": CheckboxField("Leave out weekends", initial="no", stored=False),
        }
    )


def first_schedule() -> dict[str, Any]:
    """Return the schedule that a new form starts from."""
    return {"cron": "0 9 * * *", "timezone": timezone.get_current_timezone_name()}


class ScheduleForm:
    def __init__(self, original: dict[str, Any], posted: QueryDict | None, extra: Sequence[str] = ()) -> None:
        """`original` is a schedule's keys, or `schedule: NAME`. `extra` may hold `SHARED` and `ON_DEMAND`."""
        if posted is not None and "kind" not in posted:  # A link need only give the expression.
            posted = posted.copy()
            posted["kind"] = next((kind for kind in (*KINDS, SHARED) if kind in posted), _kind(original))
        self._stored_calendars = dict(Calendar.objects.order_by("name").values_list("name", "definition"))
        shared = Schedule.objects.named().order_by("name").values_list("name", flat=True) if SHARED in extra else []
        self._kinds = dict(_OWN_KINDS)
        if shared:
            self._kinds[SHARED] = "Shared"
        if ON_DEMAND in extra:
            self._kinds[ON_DEMAND] = "On demand"
        initial = presets.field_texts(original) | {"kind": _kind(original)}
        self.form = DefinitionForm(
            self._fieldsets(choices_of(map(str, shared), "Choose one")), original, posted, initial=initial
        )
        self.kind = self.form["kind"].data

    def value(self) -> dict[str, Any]:
        """Return the keys that go into the trigger or the named schedule."""
        keys, form = self.form.value(), self.form
        if self.kind not in self._kinds:
            raise InvalidInput("choose one of these", "kind")
        if self.kind in presets.KINDS:
            if any(name == "kind" or name in presets.FIELDS for name in form.changed_data):
                keys = _without(keys, *KINDS, "business_day", "schedule") | presets.schedule_keys(form.texts)
        elif not keys.get(self.kind):
            raise InvalidInput("this is required", self.kind)
        elif self.kind == SHARED:
            return {"schedule": keys["schedule"]}
        else:
            keys = _without(keys, *{*KINDS, "schedule"} - {self.kind})
            keys = keys if form["business_day"].applies else _without(keys, "business_day")
        if picked := self.picked_calendar():
            keys["calendar"] = list(dict.fromkeys([*keys.get("calendar", []), picked.name]))
        return keys

    def schedule(self) -> Schedule:
        """Return the named schedule that was chosen, or an unsaved one."""
        keys = self.value()
        if "schedule" in keys:
            named = Schedule.objects.filter(name=keys["schedule"]).first() if keys["schedule"].isprintable() else None
            if named is None:
                raise InvalidInput("this schedule no longer exists; choose another", "schedule")
            return named
        spec, calendars = ScheduleSpec.parse(keys), self.new_calendars() | self._stored_calendars
        named_calendars = {name: calendars[name] for name in spec.calendar if name in calendars}
        return Schedule(definition=spec.own_schedule(), calendars=named_calendars)

    def picked_calendar(self) -> CalendarSpec | None:
        texts = self.form.texts
        country = "-".join(filter(None, [texts["holidays"], texts["region"].strip()]))
        if self.kind not in _OWN_KINDS or not (country or texts["weekends"] == "yes"):
            return None
        if not texts["holidays"] and country:
            raise InvalidInput("choose the country that this region is in", "holidays")
        try:
            return calendar_for([country] if country else [], texts["weekends"] == "yes")
        except InvalidInput as error:
            raise InvalidInput(error.problems[0].message, "region" if texts["region"] else "holidays") from None

    def new_calendars(self) -> dict[str, Any]:
        """Return the calendars that must be saved before the schedule, by name."""
        picked = self.picked_calendar()
        return {picked.name: picked.written()} if picked and picked.name not in self._stored_calendars else {}

    def field_at(self, path: Location) -> BoundField | None:
        if path[:1] == ("cron",) and self.kind in presets.KINDS:
            return self.form["nth" if self.kind == "monthly" else "time"]
        if field := self.form.field_at(path):
            return field
        return self.form[str(path[0])] if path and path[0] in self.form.fields else None

    def texts_after(self, fix: Fix) -> dict[str, str]:
        """Return what to put in the fields to apply a fix, staying with the lists if they can say it."""
        keys = {key: value for key, value in (self.value() | fix.changes).items() if value is not None}
        texts = {
            key: "" if value is None else self.form[key].field.to_text(value) for key, value in fix.changes.items()
        }
        picks = presets.field_texts(keys) if self.kind in presets.KINDS else {}
        return self.raw_texts() | texts | (picks or {"kind": next(kind for kind in KINDS if kind in keys)})

    def raw_texts(self) -> dict[str, str]:
        """Return the cron that the lists stand for, so that somebody who turns to the expression finds it there."""
        if self.kind not in presets.KINDS:
            return {}
        keys = self.value()
        return {"cron": keys["cron"], "business_day": ", ".join(map(str, keys.get("business_day", [])))}

    def query(self) -> QueryDict:
        """Return what a link needs to give the same form."""
        query = QueryDict(mutable=True)
        for name, text in self.form.texts.items():
            if self.form[name].applies and (self.form[name].is_set or name == "timezone"):
                query[name] = text
        return query

    def _fieldsets(self, shared: Choices) -> list[Fieldset]:
        main = {
            "kind": ChoiceField("Repeat", self._kinds, widget=Chips, stored=False),
            **presets.FIELDS,
            **_EXPRESSIONS,
            "schedule": ChoiceField("Shared schedule", shared).only_if(kind=[SHARED]),
            **_ZONE,
        }
        days = _holiday_fields()
        if calendars := choices_of(self._stored_calendars):
            field = MultipleChoiceField("Leave out the days of these calendars", calendars)
            days = days | _for_own_kinds({"calendar": field})
        return [
            Fieldset("", main),
            Fieldset("Holidays and weekends", days | _OPEN_DAYS),
            Fieldset("Clock changes", _CLOCKS),
            Fieldset("Start, end and jitter", _BOUNDS),
        ]


def _kind(schedule: dict[str, Any]) -> str:
    if "business_day" in schedule and presets.field_texts(schedule):
        return "monthly"
    return next((kind for kind in ("schedule", *KINDS) if kind in schedule), "cron")


def _without(keys: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in names}
