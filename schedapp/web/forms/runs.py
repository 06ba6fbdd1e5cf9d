"""Forms for looking at runs, correcting them, and backfilling."""

from typing import Any

from django import forms

from schedapp.engine.operations.backfill import MAX_CONCURRENCY
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import LineField, NumberField, explained

_REPROCESS = [
    ("none", "Only those that never ran", "Due times that got no run, or were cancelled in an earlier backfill."),
    ("failed", "Those that failed, too", "A failed run is cleared and runs again. Its earlier attempts stay."),
    ("all", "All of them", "Every finished run is cleared and runs again, even one that succeeded."),
]


class JobQuery(Form):
    run = NumberField()
    step = LineField(required=False)
    trigger = NumberField()


class RunQuery(Form):
    step = LineField(required=False)
    item = NumberField()
    state = LineField(required=False)  # Of the items to list.
    page = NumberField()
    attempt = NumberField()  # Its number within the step.
    shown = NumberField()  # In a poll: the id of the attempt whose log the page holds.
    follow = forms.BooleanField(required=False)
    q = LineField(required=False)


class LogQuery(Form):
    stream = forms.ChoiceField(required=False, choices={"stdout": "stdout", "stderr": "stderr"})
    q = forms.CharField(required=False)
    line = NumberField()
    before = NumberField()
    after = NumberField()
    seen = NumberField()  # In a poll: where the log ended last time.
    follow = forms.BooleanField(required=False)


class MarkForm(Form):
    step = forms.CharField()
    state = forms.CharField()


class AnswerForm(Form):
    do = forms.ChoiceField(choices={"approve": "approve", "reject": "reject"})
    attempt = NumberField()  # So that a page left open cannot answer a later asking.
    note = forms.CharField(required=False)


class RevertForm(Form):
    version = NumberField()


class BackfillForm(Form):
    """The times stay text, since the engine reads them in the schedule's zone."""

    to = LineField(label="Last due time")
    reprocess = forms.CharField(
        label="Which due times run",
        widget=forms.RadioSelect(choices=[(value, explained(label, hint)) for value, label, hint in _REPROCESS]),
    )

    def __init__(self, zone: str, **options: Any) -> None:
        super().__init__(**options)
        self.fields["from"] = LineField(label="First due time")
        self.order_fields(["from"])
        hint = f"A date, or a date and time, in {zone}. Both ends are included; the future never is."
        self.fields["to"].help_text = hint


class StartBackfillForm(Form):
    fingerprint = forms.CharField(required=False)
    downstream = forms.BooleanField(required=False)
    concurrency = forms.IntegerField(initial=1, widget=forms.NumberInput({"min": 1, "max": MAX_CONCURRENCY}))
