"""Forms for alert channels, secrets, token workers and retention."""

from typing import Any

from django import forms

from schedapp.models import Channel
from schedapp.spec.alerts import TROUBLE, ChannelSpec
from schedapp.web.forms.base import Form
from schedapp.web.forms.fields import ListField, code_input, explained_choices, text_input

_OCCASIONS = {
    "failed": "A run failed, after its last retry, or its worker is out of touch.",
    "recovered": "A job that was failing succeeded.",
    "late": "A run or a step has been kept waiting for 5 minutes.",
    "long": "A run has taken three times as long as usual, or an hour if the job is new.",
    "missed": "A due time passed without a run.",
    "skipped": "Three fires in a row found the last run still going.",
    "deadline": "A run had not succeeded by its trigger's deadline.",
    "approval": "A step waits for somebody to approve it.",
    "succeeded": "A run succeeded. Every such run sends one.",
    "output": "A run printed anything, as with cron's MAILTO. Every such run sends one.",
}


class ChannelForm(Form):
    name = forms.CharField(help_text="What jobs call it under alerts.", widget=text_input())
    url = forms.CharField(
        label="Address",
        help_text="An Apprise address. It is stored encrypted and never shown again.",
        widget=text_input(),
    )
    default = forms.BooleanField(label="Use as a default, for jobs that no label matches", required=False)
    labels = forms.CharField(
        label="Jobs with any of these labels",
        required=False,
        help_text="One on each line: key=value, or a bare key for any value.",
        widget=code_input(rows=2, placeholder="env=prod"),
    )
    on = ListField(
        label="Tell it when",
        required=False,
        initial=list(TROUBLE),
        widget=forms.CheckboxSelectMultiple(choices=explained_choices(_OCCASIONS)),
    )
    digest = forms.CharField(
        label="Weekly digest",
        required=False,
        help_text="When to send the week's failures and trends: a day, a time and a zone. Leave it empty for none.",
        widget=text_input(placeholder="Monday 09:00 Europe/Berlin"),
    )

    def __init__(self, channel: Channel | None, **options: Any) -> None:
        super().__init__(**options)
        if channel:
            labels = "\n".join(channel.labels)
            self.initial = {"name": channel.name, "default": channel.default, "labels": labels, "on": channel.on}
            self.initial["digest"] = channel.digest
            self.fields["name"].disabled = True
            url = self.fields["url"]
            url.label, url.required = "New address", False
            url.help_text = f"It sends through {channel.service}. The address is a secret; leave this empty to keep it."

    def clean_labels(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["labels"].splitlines() if line.strip()]

    def spec(self) -> ChannelSpec:
        return ChannelSpec.parse(self.cleaned_data)


class _WriteOnlyTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class SecretForm(Form):
    name = forms.CharField(help_text="A name that exists gets the new value.", widget=text_input())
    value = forms.CharField(
        strip=False,
        help_text="Up to 64 kB, on one line or several.",
        widget=_WriteOnlyTextarea(code_input(rows=4).attrs),
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields["value"].widget.attrs["autofocus"] = bool(self["name"].value())


class WorkerForm(Form):
    name = forms.CharField(help_text="Usually its machine's.", widget=text_input(placeholder="db-host-1"))
    queues = forms.CharField(
        required=False,
        empty_value=None,
        help_text="Separate several with commas.",
        widget=text_input(placeholder="default"),
    )


class RetentionForm(Form):
    _days = forms.NumberInput({"class": "short", "min": 1, "max": 36_500})

    log_days = forms.IntegerField(label="Days to keep logs", widget=_days)
    run_days = forms.IntegerField(label="Days to keep runs", widget=_days)
    task_days = forms.IntegerField(label="Days to keep successful task calls", widget=_days, required=False)
