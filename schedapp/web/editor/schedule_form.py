"""The form of a schedule, as the editor, the preview page and a named schedule's page all have it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
from schedapp.web.editor.definition_form import Control, DefinitionForm, Field, Option, Section, options
from schedapp.web.editor.fields import WORDS, YES_NO, Codec

SHARED = Option("schedule", "Shared")
ON_DEMAND = Option("none", "On demand")
_PRESETS = [
    Option("*/5 * * * *", "Every 5 minutes"),
    Option("0 * * * *", "Hourly"),
    Option("0 4 * * *", "Nightly"),
    Option("0 9 * * MON-FRI", "Weekdays"),
    Option("0 9 1 * *", "Monthly"),
]
_KINDS = [
    *(Option("daily", "Daily"), Option("weekly", "Weekly"), Option("monthly", "Monthly")),
    *(Option("every", "Interval"), Option("at", "Once"), Option("cron", "Cron"), Option("rrule", "RRULE")),
]
_OWN = [*KINDS, *presets.USUAL]
_MOMENT = Codec(lambda text: text[:16] if text[16:] == ":00" else text, str.strip)
_EXPRESSIONS = [
    Control("cron", "Cron expression", "", "cron", options=_PRESETS, placeholder="30 2 * * *", wide=True, mono=True),
    Control("every", "Every", "Elapsed time, such as 15 minutes or 1h30m.", placeholder="15 minutes"),
    Control("at", "Date and time", "", "moment", _MOMENT),
    Control("rrule", "Recurrence rule", placeholder="FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=9", wide=True, mono=True),
]
_ZONE = Control("timezone", "Time zone", default="UTC", suggests="zones", placeholder="UTC")
_ON_EXCLUDED = [
    Option("skip", "Do not run", "Nor does it count as a business day."),
    Option("next", "Run on the next open day", "At the same time of day."),
    Option("previous", "Run on the open day before", "At the same time of day."),
]
_ON_GAP = [
    Option("shift", "Run when the clocks resume", "A 02:30 that does not exist runs at 03:00."),
    Option("skip", "Skip it", "There is no run for that time."),
]
_ON_REPEAT = [
    Option("first", "Run the first time", "Once, before the clocks go back."),
    Option("second", "Run the second time", "Once, after the clocks go back."),
    Option("both", "Run both times", "Two runs, usually an hour apart."),
]
_CLOCKS = [
    Control("on_gap", "If the clocks skip its time", "", "choices", options=_ON_GAP, default="shift", wide=True),
    Control("on_repeat", "If its time happens twice", "", "choices", options=_ON_REPEAT, default="first", wide=True),
]
_BOUNDS = [
    Control("start", "Start", codec=_MOMENT, placeholder="Now, or 2027-03-14 09:30"),
    Control("end", "End", codec=_MOMENT, placeholder="Never, or 2027-12-31"),
    Control("max_fires", "Stop after this many fires", placeholder="No limit"),
    Control("jitter", "Start up to this much later", "A fixed delay for each trigger.", placeholder="0s"),
]


def first_schedule() -> dict[str, Any]:
    """What a new form starts from."""
    return {"cron": "0 9 * * *", "timezone": timezone.get_current_timezone_name()}


class ScheduleForm:
    def __init__(self, original: dict[str, Any], posted: QueryDict | None, extra: Sequence[Option] = ()) -> None:
        """`original` is a schedule's keys, or `schedule: NAME`. `extra` may hold `SHARED` and `ON_DEMAND`."""
        if posted is not None and "kind" not in posted:  # A link need only give the expression.
            posted = posted.copy()
            posted.setlist("kind", [kind for kind in (*KINDS, "schedule") if kind in posted][:1] or [_kind(original)])
        self._stored_calendars = dict(Calendar.objects.order_by("name").values_list("name", "definition"))
        shared = Schedule.objects.named().order_by("name").values_list("name", flat=True) if SHARED in extra else []
        self._kinds = [*_KINDS, *(kind for kind in extra if kind is not SHARED or shared)]
        first = presets.usual_texts(original) | {"kind": _kind(original)}
        self.sheet = DefinitionForm("", self._sections(options(shared, "Choose one")), original, posted, first)
        self.kind = self.sheet.texts["kind"]

    def value(self) -> dict[str, Any]:
        """The keys that go into the trigger or the named schedule."""
        keys, sheet = self.sheet.value(), self.sheet
        if self.kind not in (kind.value for kind in self._kinds):
            raise InvalidInput("choose one of these", "kind")
        if self.kind in presets.USUAL:
            if any(sheet.is_changed(name) for name in ("kind", *(control.name for control in presets.CONTROLS))):
                keys = _without(keys, *KINDS, "business_day", "schedule") | presets.usual_keys(sheet.texts)
        elif not keys.get(self.kind):
            raise InvalidInput("this is required", self.kind)
        elif self.kind == SHARED.value:
            return {"schedule": keys["schedule"]}
        else:
            keys = _without(keys, *{*KINDS, "schedule"} - {self.kind})
            keys = keys if sheet["business_day"].applies else _without(keys, "business_day")
        if picked := self.picked_calendar():
            keys["calendar"] = list(dict.fromkeys([*keys.get("calendar", []), picked.name]))
        return keys

    def schedule(self) -> Schedule:
        """The named schedule that was chosen, or an unsaved one."""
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
        texts = self.sheet.texts
        place = "-".join(filter(None, [texts["holidays"], texts["region"].strip()]))
        if self.kind not in _OWN or not (place or texts["weekends"] == "yes"):
            return None
        if not texts["holidays"] and place:
            raise InvalidInput("choose the country that this region is in", "holidays")
        try:
            return calendar_for([place] if place else [], texts["weekends"] == "yes")
        except InvalidInput as error:
            raise InvalidInput(error.problems[0].message, "region" if texts["region"] else "holidays") from None

    def new_calendars(self) -> dict[str, Any]:
        """What must be saved first, by name."""
        picked = self.picked_calendar()
        return {picked.name: picked.written()} if picked and picked.name not in self._stored_calendars else {}

    def field_at(self, path: Location) -> Field | None:
        if path[:1] == ("cron",) and self.kind in presets.USUAL:
            return self.sheet["nth" if self.kind == "monthly" else "time"]
        return self.sheet.field_at(path) or (self.sheet.fields.get(str(path[0])) if path else None)

    def texts_after(self, fix: Fix) -> dict[str, str]:
        """What to put in the controls to apply a fix, staying with the lists if they can say it."""
        keys = {key: value for key, value in (self.value() | fix.changes).items() if value is not None}
        texts = {
            key: "" if value is None else self.sheet[key].control.codec.show(value)
            for key, value in fix.changes.items()
        }
        picks = presets.usual_texts(keys) if self.kind in presets.USUAL else {}
        return self.raw_texts() | texts | (picks or {"kind": next(kind for kind in KINDS if kind in keys)})

    def raw_texts(self) -> dict[str, str]:
        """What the lists stand for, so that somebody who turns to the expression finds it filled in."""
        if self.kind not in presets.USUAL:
            return {}
        keys = self.value()
        return {"cron": keys["cron"], "business_day": WORDS.show(keys.get("business_day", []))}

    def query(self) -> QueryDict:
        """What a link needs to give the same form."""
        query = QueryDict(mutable=True)
        for name, item in self.sheet.fields.items():
            if item.applies and (item.text != item.control.default or name == "timezone"):
                query[name] = item.text
        return query

    def _sections(self, shared: list[Option]) -> list[Section]:
        calendars = options(self._stored_calendars)
        stored = Control("calendar", "Leave out the days of these calendars", "", "checks", WORDS, calendars, wide=True)
        days = [
            Control("holidays", "Leave out the holidays of", "", "select", options=countries(), stored=False),
            Control("region", "State or region", placeholder="Optional, such as CA", stored=False),
            Control("weekends", "Leave out weekends", "", "check", YES_NO, default="no", wide=True, stored=False),
            *([stored] if calendars else []),
            Control("on_excluded", "On a day left out", "", "choices", options=_ON_EXCLUDED, default="skip", wide=True),
        ]
        business_day = Control(
            "business_day",
            "Only on these business days of the month",
            codec=WORDS,
            placeholder="Such as 1, or last",
            needs={"kind": ["cron", "rrule"]},
            wide=True,
        )
        main = [
            Control("kind", "Repeat", "", "chips", options=self._kinds, stored=False, wide=True),
            *presets.CONTROLS,
            *(replace(control, needs={"kind": [control.key]}) for control in _EXPRESSIONS),
            Control("schedule", "Shared schedule", "", "select", options=shared, needs={"kind": ["schedule"]}),
            *_own([_ZONE]),
        ]
        return [
            Section("", main),
            Section("Holidays and weekends", [*_own(days), business_day]),
            Section("Clock changes", _own(_CLOCKS)),
            Section("Start, end and jitter", _own(_BOUNDS)),
        ]


def _own(controls: list[Control]) -> list[Control]:
    return [replace(control, needs={"kind": _OWN}) for control in controls]


def _kind(schedule: dict[str, Any]) -> str:
    if "business_day" in schedule and presets.usual_texts(schedule):
        return "monthly"
    return next((kind for kind in ("schedule", *KINDS) if kind in schedule), "cron")


def _without(keys: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in names}
