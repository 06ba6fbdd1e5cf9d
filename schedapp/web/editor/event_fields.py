"""The fields of each kind of event. `ScheduleForm` offers them beside the kinds of schedule."""

import csv
from typing import Any, NamedTuple

from schedapp.models import Job
from schedapp.spec.events import AFTER, FILES, MOST_FOLLOWED, WEBHOOK
from schedapp.web.editor.fields import Cards, ChoiceField, Fields, ListField, TextField
from schedapp.web.forms.fields import explained

_MOST_SUGGESTED = 50


class NamesField(ListField):
    """A name that holds a comma stands in quotes."""

    def to_text(self, value: Any) -> str:
        return ", ".join('"' + name.replace('"', '""') + '"' if {*name} & {*',"'} else name for name in value)

    def from_text(self, text: str) -> Any:
        return [
            name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name.strip()
        ]


class EventKind(NamedTuple):
    label: str
    fields: Fields  # Each sets the event's key, or a key beneath it.
    untouched: Any = None  # What the key is if no field is filled in. None means that one must be.


_ENDINGS = {
    "succeeded": explained("Succeeded", "It gets their due time, interval and outputs."),
    "failed": explained("Failed", "Once their retries are used up."),
    "any": explained("Ended in any way", "Including runs that were cancelled or skipped after they began."),
}
_AFTER: Fields = {
    "after_jobs": NamesField(
        "Jobs to follow",
        help_text="Separate several with commas. It fires once each has ended since it last fired.",
        placeholder="extract",
        datalist="job-names",
        wide=True,
        key="after.jobs",
    ),
    "after_state": ChoiceField("Once they have", _ENDINGS, widget=Cards, initial="succeeded", key="after.state"),
}
_SIGNATURES = {"": "None: the address is enough", "github": "GitHub", "standard": "Standard Webhooks"}
_WEBHOOK: Fields = {
    "webhook_signature": ChoiceField("Signature to check", _SIGNATURES, wide=True, key="webhook.signature"),
    "webhook_secret": TextField(
        "Signed with the secret", help_text="The name of a stored secret, not its value.", key="webhook.secret"
    ),
    "webhook_per_minute": TextField("Most events a minute", placeholder="600", key="webhook.per_minute"),
}
_FILES: Fields = {
    "files_pattern": TextField(
        "Files to watch",
        help_text="A path on the worker, from the folder that the job runs in. ** stands for any folders.",
        placeholder="incoming/*.csv",
        wide=True,
        mono=True,
        key="files.pattern",
    ),
    "files_stable_for": TextField("Once unchanged for", placeholder="5s", key="files.stable_for"),
}


def event_kinds() -> dict[str, EventKind]:
    """Return one for each of `EVENT_KEYS`."""
    return {
        AFTER: EventKind("After a job", _AFTER),
        WEBHOOK: EventKind("Webhook", _WEBHOOK, untouched=True),
        FILES: EventKind("New files", _FILES),
    }


def complete_job_names(text: str, follower: Job | None) -> list[str]:
    """Return the ways to finish the last of the jobs to follow. A browser's suggestion replaces the whole text."""
    if not text.isprintable():
        return []
    field, (before, comma, last) = _AFTER["after_jobs"], text.rpartition(",")
    start = before + comma + last[: len(last) - len(last.lstrip())]
    taken = field.from_text(before)[:MOST_FOLLOWED] + ([follower.name] if follower else [])
    found = Job.objects.live().filter(name__icontains=last.strip()).exclude(name__in=taken).order_by("name")
    return [start + field.to_text([name]) for name in found.values_list("name", flat=True)[:_MOST_SUGGESTED]]
