"""Fields and widgets that several forms use."""

from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html

from schedapp.models import Job, Trigger
from schedapp.models.lookup import find_job, find_trigger
from schedapp.spec.moments import read_moment
from schedapp.spec.names import composed
from schedapp.spec.problems import NotFound
from schedapp.timetable.moments import parse_moment
from schedapp.timetable.zones import get_zone
from schedapp.web.middleware.display_zone import shown_zone

_VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


def text_input(**attrs: Any) -> forms.TextInput:
    """Return an input that the browser neither completes nor corrects, since most of them take names."""
    return forms.TextInput(_VERBATIM | attrs)


def code_input(rows: int, **attrs: Any) -> forms.Textarea:
    return forms.Textarea(_VERBATIM | {"class": "mono", "rows": rows} | attrs)


def explained(label: str, hint: str) -> str:
    """Return the label of a radio button or checkbox, with its hint beneath."""
    return format_html('{}<span class="hint">{}</span>', label, hint)


def explained_choices(hints: dict[str, str]) -> list[tuple[str, str]]:
    """Return choices that are labelled with their own values, each above its hint."""
    return [(value, explained(value.capitalize(), hint)) for value, hint in hints.items()]


class LineField(forms.Field):
    """A line of text, with spaces for control characters, which no name holds. A subclass may parse it."""

    widget = text_input()

    def to_python(self, value: str | None) -> Any:
        text = "".join(letter if letter.isprintable() else " " for letter in (value or "")[:1000]).strip()
        try:
            return self.parse(composed(text))
        except (ValueError, NotFound) as error:
            raise ValidationError(str(error)) from None

    def parse(self, text: str) -> object:
        return text


class NumberField(forms.IntegerField):
    """An optional id or position, small enough for the database."""

    def __init__(self, max_value: int = 2**62, **options: Any) -> None:
        super().__init__(required=False, min_value=0, max_value=max_value, **options)


class ListField(forms.Field):
    """The values of a parameter that may be repeated, without the empty ones."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[str]:
        return [text.strip() for text in value or [] if text.strip()]


class IdsField(ListField):
    """Ids from ticked boxes, or from one field that holds many with spaces between them."""

    def to_python(self, value: Any) -> list[Any]:
        return [int(text) for text in " ".join(value or []).split() if text.isdecimal() and len(text) < 18]


class ZoneField(LineField):
    def parse(self, text: str) -> ZoneInfo:
        return get_zone(text or "UTC")


class MomentField(LineField):
    """A date or a time in the display zone, or a duration from `after`. With `is_end`, a date includes its day."""

    def __init__(self, after: datetime | None = None, is_end: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.after, self.is_end = after, is_end

    def parse(self, text: str) -> datetime | None:
        return read_moment(text, "", shown_zone(), after=self.after, is_end=self.is_end) if text else None


class DayField(LineField):
    def parse(self, text: str) -> date | None:
        moment = parse_moment(text) if text else None
        if moment and not 1971 <= moment.year <= 9000:
            raise ValueError("the year must be from 1971 to 9000")
        return moment.date() if isinstance(moment, datetime) else moment


class JobField(LineField):
    def __init__(self, deleted_too: bool = False, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.deleted_too = deleted_too

    def parse(self, text: str) -> Job | None:
        return find_job(text, deleted_too=self.deleted_too) if text else None


class TriggerField(LineField):
    """An id, which also finds a deleted trigger, or `JOB/NAME`."""

    def parse(self, text: str) -> Trigger | None:
        if text.isdecimal() and (trigger := Trigger.objects.select_related("job").filter(pk=int(text)).first()):
            return trigger
        return find_trigger(text) if text else None
