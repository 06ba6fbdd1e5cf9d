"""The form of a schedule, as the editor, the preview page and a named schedule's page all have it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from django.http import QueryDict
from django.utils import timezone

from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.models import Calendar, Schedule
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.events import EVENT_KEYS
from schedapp.spec.pasted import translated
from schedapp.spec.preview.fires import calendar_for, picked_name
from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.schedule import CLOCK_CHANGE_KEYS, KINDS, read_schedule, reads_the_clock
from schedapp.timetable.lint.findings import Fix
from schedapp.web.editor import presets
from schedapp.web.editor.countries import countries
from schedapp.web.editor.definition_form import BoundField, Conditions, DefinitionForm
from schedapp.web.editor.event_fields import event_kinds
from schedapp.web.editor.fields import (
    Cards,
    CheckboxField,
    Chips,
    ChoiceField,
    Fields,
    ListField,
    MultipleChoiceField,
    TextField,
    choices_of,
)
from schedapp.web.editor.pasted import ReadingCard, reading_cards, reading_texts
from schedapp.web.editor.schedule_fields import BOUNDS, CLOCKS, EXPRESSIONS, ON_EXCLUDED

SHARED = "schedule"
ON_DEMAND = "none"  # A new job gets no trigger.
EVENTS = "events"
MANUAL = "hand"  # A trigger with no automation.
_OWN_KINDS = {
    "daily": "Daily",
    "weekly": "Weekly",
    "monthly": "Monthly",
    "every": "Interval",
    "at": "Once",
    "cron": "Cron",
    "rrule": "RRULE",
}
CLOCK_KINDS = (*_OWN_KINDS, SHARED)
# The kinds of schedule that each field is for. Any other field is for all of `_OWN_KINDS`.
_KINDS_OF_FIELD: dict[str, Sequence[str]] = {
    **{kind: [kind] for kind in (*KINDS, SHARED)},
    **{name: ["monthly"] for name in ("nth", "day", "months")},
    "weekdays": ["weekly"],
    "time": presets.KINDS,
    "business_day": ["cron", "rrule"],
    "except_at": [*presets.KINDS, "cron", "rrule"],
    "timezone": [*_OWN_KINDS, *EVENT_KEYS, MANUAL],
    "max_fires": [*_OWN_KINDS, *EVENT_KEYS],
}


def from_link(query: QueryDict) -> QueryDict:
    """Return what a link fills in. One that names no zone means UTC, as a file does, whoever opens it."""
    texts = query.copy()
    if texts:
        texts.setdefault("timezone", "UTC")
    return texts


class ScheduleForm(DefinitionForm):
    job_name = ""  # The seed from which the `H` of a pasted Jenkins schedule gets its value.
    takes_command = False  # Whether the page has an empty field for the command of a pasted crontab line.

    def __init__(self, original: dict[str, Any] | None, posted: QueryDict | None, extra: Sequence[str] = ()) -> None:
        """`original` is a stored schedule's keys, with `schedule: NAME` if it is shared, or with its event's key.

        `extra` may hold `SHARED`, `EVENTS`, `MANUAL` and `ON_DEMAND`.
        """
        kind = "cron" if original is None else _kind(original)
        if original is None:
            original = {"cron": "0 9 * * *", "timezone": timezone.get_current_timezone_name()}
        if posted is not None and "kind" not in posted:  # A link need only give the expression.
            posted = posted.copy()
            posted["kind"] = next((key for key in (*KINDS, SHARED) if key in posted), kind)
        self._stored_calendars = dict(Calendar.objects.order_by("name").values_list("name", "definition"))
        shared = Schedule.objects.named().order_by("name").values_list("name", flat=True) if SHARED in extra else []
        self._kinds = dict(_OWN_KINDS)
        if shared:
            self._kinds[SHARED] = "Shared"
        self._events = event_kinds() if EVENTS in extra else {}
        self._kinds |= {key: event.label for key, event in self._events.items()}
        if MANUAL in extra:
            self._kinds[MANUAL] = "By hand"
        if ON_DEMAND in extra:
            self._kinds[ON_DEMAND] = "On demand"
        self._calendar_order = original.get("calendar", [])
        self._picked_before, picks = _calendar_picks(self._calendar_order, self._stored_calendars)
        if picks:
            original = original | {"calendar": [name for name in self._calendar_order if name != self._picked_before]}
        initial = presets.field_texts(original) | picks | {"kind": kind}
        super().__init__(self._make_fieldsets(map(str, shared)), original, posted, initial=initial)
        self.kind = self["kind"].data

    def conditions(self, name: str) -> Conditions:
        if name in CLOCK_CHANGE_KEYS and not ("every" in self.stored and reads_the_clock(self.stored)):
            return {"kind": [kind for kind in _OWN_KINDS if kind != "every"]}
        if events := [key for key, event in self._events.items() if name in event.fields]:
            return {"kind": events}
        return {} if name == "kind" else {"kind": _KINDS_OF_FIELD.get(name, list(_OWN_KINDS))}

    def value(self) -> dict[str, Any]:
        """Return the keys that go into the trigger or the named schedule."""
        keys = super().value()
        if self.kind not in self._kinds:
            raise InvalidInput("choose one of these", "kind")
        if self.kind not in CLOCK_KINDS:
            return self._keys_without_clock(keys)
        keys = _without(keys, *EVENT_KEYS)
        if self.kind in presets.KINDS:
            if any(name == "kind" or name in presets.FIELDS for name in self.changed_data):
                keys = _without(keys, *KINDS, "business_day", SHARED) | presets.schedule_keys(self.texts)
        elif not keys.get(self.kind):
            raise InvalidInput("this is required", self.kind)
        elif self.kind == SHARED:
            return {"schedule": keys["schedule"]}
        else:
            keys = _without(keys, *{*KINDS, SHARED} - {self.kind})
            keys = _without(keys, *(key for key in ("business_day", "except_at") if not self[key].applies))
            if len(self.readings) > 1 and all(card.texts for card in self.readings):
                raise InvalidInput("this has two readings; choose one of them", self.kind)
            keys = translated(keys, self.job_name)
        if not self["on_gap"].applies:
            keys = _without(keys, *CLOCK_CHANGE_KEYS)
        picked = self.picked_calendar()
        names = dict.fromkeys([*keys.pop("calendar", []), *([picked.name] if picked else [])])
        # In their stored order, so that an untouched form changes nothing.
        calendars = [name for name in dict.fromkeys([*self._calendar_order, *names]) if name in names]
        return keys | {"calendar": calendars} if calendars else keys

    @cached_property
    def readings(self) -> list[ReadingCard]:
        return reading_cards(self, self.job_name, self.takes_command)

    def _translated_texts(self) -> dict[str, str]:
        return reading_texts(self, self.readings[0].reading) if len(self.readings) == 1 else {}

    def _keys_without_clock(self, keys: dict[str, Any]) -> dict[str, Any]:
        kept: dict[str, Any] = {
            key: keys[key] for key in ("timezone", "max_fires") if key in keys and self[key].applies
        }
        if event := self._events.get(self.kind):
            kept[self.kind] = keys.get(self.kind) or event.untouched
            if kept[self.kind] is None:
                raise InvalidInput("this is required", self.kind)
        return kept

    def schedule(self) -> Schedule:
        """Return the named schedule that was chosen, or an unsaved one."""
        keys = self.value()
        if "schedule" in keys:
            named = Schedule.objects.filter(name=keys["schedule"]).first() if keys["schedule"].isprintable() else None
            if named is None:
                raise InvalidInput("this schedule no longer exists; choose another", "schedule")
            return named
        spec, picked = read_schedule(_without(keys, *EVENT_KEYS)), self.picked_calendar()
        calendars = ({picked.name: picked.written()} if picked else {}) | self._stored_calendars
        named_calendars = {name: calendars[name] for name in spec.calendar if name in calendars}
        return Schedule(definition=spec.own_schedule(), calendars=named_calendars)

    def picked_calendar(self) -> CalendarSpec | None:
        country, region, weekends = self["holidays"].data, self["region"].data.strip(), self["weekends"].data == "yes"
        if self.kind not in _OWN_KINDS or not (country or region or weekends):
            return None
        if region and not country:
            raise InvalidInput("choose the country that this region is in", "holidays")
        code = f"{country}-{region}" if region else country
        try:
            return calendar_for([code] if code else [], weekends)
        except InvalidInput as error:
            raise InvalidInput(error.problems[0].message, "region" if region else "holidays") from None

    def save_new_calendars(self, actor: Actor, now: datetime) -> None:
        if (picked := self.picked_calendar()) and picked.name not in self._stored_calendars:
            edit.save_shared("calendars", picked.written(), actor, now)

    def field_at(self, path: Location) -> BoundField | None:
        if path[:1] == ("cron",) and self.kind in presets.KINDS:
            return self["nth" if self.kind == "monthly" else "time"]
        if field := super().field_at(path):
            return field
        return self[str(path[0])] if path and path[0] in self.fields else None

    def texts_after(self, fix: Fix) -> dict[str, str]:
        """Return what to put in the fields to apply a fix, keeping to a preset if one can express the result."""
        keys = {key: value for key, value in (self.value() | fix.changes).items() if value is not None}
        texts = {key: "" if value is None else self[key].field.to_text(value) for key, value in fix.changes.items()}
        picks = presets.field_texts(keys) if self.kind in presets.KINDS else {}
        return (
            self.raw_texts()
            | self._translated_texts()
            | texts
            | (picks or {"kind": next(kind for kind in KINDS if kind in keys)})
        )

    def raw_texts(self) -> dict[str, str]:
        """Return a preset's cron expression, so that somebody who switches to Cron finds it filled in."""
        if self.kind not in presets.KINDS:
            return {}
        keys = self.value()
        return {"cron": keys["cron"], "business_day": ", ".join(map(str, keys.get("business_day", [])))}

    def query(self) -> QueryDict:
        """Return what a link needs to give the same form."""
        query = QueryDict(mutable=True)
        for name, text in self.texts.items():
            if self[name].applies and (self[name].is_set or name == "timezone"):
                query[name] = text
        return query

    def _make_fieldsets(self, shared: Iterable[str]) -> list[tuple[str, Fields]]:
        others = [name for name in self._stored_calendars if name != self._picked_before]
        main = {
            "kind": ChoiceField("It starts", self._kinds, widget=Chips, stored=False),
            **presets.FIELDS,
            **EXPRESSIONS,
            "schedule": ChoiceField("Shared schedule", choices_of(shared, "Choose one")),
            **{name: field for event in self._events.values() for name, field in event.fields.items()},
            "timezone": TextField("Time zone", initial="UTC", datalist="zones", placeholder="UTC"),
        }
        days = {
            "holidays": ChoiceField("Leave out the holidays of", countries(), stored=False),
            "region": TextField("State or region", placeholder="Optional, such as CA", stored=False),
            "weekends": CheckboxField("Leave out weekends", initial="no", stored=False),
            "calendar": MultipleChoiceField("Leave out the days of these calendars", choices_of(others)),
            "on_excluded": ChoiceField("On a day left out", ON_EXCLUDED, widget=Cards, initial="skip"),
            "business_day": ListField(
                "Only on these business days of the month", placeholder="Such as 1, or last", wide=True
            ),
        }
        if not others:
            del days["calendar"]
        return [
            ("", main),
            ("Holidays and weekends", days),
            ("Clock changes", CLOCKS),
            ("Start, end and jitter", BOUNDS),
        ]


def _kind(schedule: dict[str, Any]) -> str:
    """A cron expression opens as daily, weekly or monthly if one of those presets can express it."""
    kind = next((kind for kind in (SHARED, *KINDS, *EVENT_KEYS) if kind in schedule), MANUAL)
    return presets.field_texts(schedule).get("kind", kind) if kind == "cron" else kind


def _calendar_picks(names: list[str], calendars: dict[str, Any]) -> tuple[str | None, dict[str, str]]:
    """Return the calendar, of those named, that picking a country or weekends made, and the picks that made it."""
    for name in names:
        definition = calendars.get(name, {})
        places, weekends = definition.get("holidays", [])[:1], bool(definition.get("weekends"))
        if name == picked_name(places, weekends):
            place = "".join(places)
            country, _, region = (place, "", "") if place in countries() else place.partition("-")
            return name, {"holidays": country, "region": region, "weekends": "yes" if weekends else "no"}
    return None, {}


def _without(keys: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in names}
