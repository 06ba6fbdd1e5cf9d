"""The fields of a schedule's form that are the same on every page."""

import re
from typing import Any

from django.forms import TextInput, Widget

from schedapp.web.editor.fields import Cards, ChoiceField, ListField, TextField
from schedapp.web.forms.fields import explained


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


class DatesField(ListField):
    separator = "; "  # A date can hold a comma.

    def from_text(self, text: str) -> Any:
        return super().from_text(re.sub(r",(?= *[0-9]{4}-)", ";", text))


class MomentPickerField(MomentField):
    def widget_for(self, text: str) -> Widget:
        """The browser's picker holds neither seconds nor an offset."""
        fits = re.fullmatch(r"([\d-]{10}T\d\d:\d\d)?", text)
        return TextInput({"type": "datetime-local" if fits else "text"})


EXPRESSIONS = {
    "cron": CronField("Cron expression", placeholder="30 2 * * *, or paste another tool's schedule"),
    "every": TextField("Every", help_text="Elapsed time, such as 15 minutes or 1h30m.", placeholder="15 minutes"),
    "at": MomentPickerField("Date and time"),
    "rrule": TextField("Recurrence rule", placeholder="FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=9", wide=True, mono=True),
}
ON_EXCLUDED = {
    "skip": explained("Do not run", "Nor does it count as a business day."),
    "next": explained("Run on the next open day", "At the same time of day."),
    "previous": explained("Run on the open day before", "At the same time of day."),
}
_ON_GAP = {
    "shift": explained("Run when the clocks resume", "A 02:30 that does not exist runs at 03:00."),
    "delay": explained("Run late by the length of the gap", "A 02:30 that does not exist runs at 03:30."),
    "skip": explained("Skip it", "There is no run for that time."),
}
_ON_REPEAT = {
    "first": explained("Run the first time", "Once, before the clocks go back."),
    "second": explained("Run the second time", "Once, after the clocks go back."),
    "both": explained("Run both times", "Two runs, usually an hour apart."),
}
CLOCKS = {
    "on_gap": ChoiceField("If the clocks skip its time", _ON_GAP, widget=Cards, initial="shift"),
    "on_repeat": ChoiceField("If its time happens twice", _ON_REPEAT, widget=Cards, initial="first"),
}
BOUNDS = {
    "start": MomentField("Start", placeholder="Now, or 2027-03-14 09:30"),
    "end": MomentField("End", placeholder="Never, or 2027-12-31"),
    "except_at": DatesField("Except on these days or times", placeholder="2027-12-24; 2027-12-31 17:00", wide=True),
    "max_fires": TextField("Stop after this many fires", placeholder="No limit"),
    "jitter": TextField("Start up to this much later", help_text="A fixed delay for each trigger.", placeholder="0s"),
}
