"""A form over one part of a definition.

Only a field whose text differs from what it first showed is read. So whatever was not touched, or not shown at all,
is saved exactly as it was stored.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

from django import forms
from django.forms.renderers import DjangoTemplates
from django.http import QueryDict
from django.utils.safestring import SafeString
from django.utils.text import normalize_newlines

from schedapp.spec.problems import InvalidInput, Location, Problem
from schedapp.web.editor.fields import Fields, TextField

Conditions = dict[str, Sequence[str]]
_LONGEST_CACHED_TEXT = 20


class BoundField(forms.BoundField):
    field: TextField
    form: "DefinitionForm"
    template_name = "schedapp/editor/field.html"

    @cached_property
    def path(self) -> tuple[str, ...]:
        return tuple((self.field.key or self.name).split("."))

    @cached_property
    def initial(self) -> str:
        if self.name in self.form.initial:
            return str(self.form.initial[self.name])
        value: Any = self.form.stored if self.field.stored else None
        for key in self.path:
            value = value.get(key) if isinstance(value, dict) else None
        return str(self.field.initial) if value is None else normalize_newlines(self.field.to_text(value))

    @cached_property
    def data(self) -> str:
        """The text that was posted. A field that was not on the page keeps its initial text."""
        return normalize_newlines(super().data) if self.html_name in self.form.data else self.initial

    @cached_property
    def applies(self) -> bool:
        return all(self.form.deciding(name).data in texts for name, texts in self.form.conditions(self.name).items())

    @property
    def is_set(self) -> bool:
        return bool(self.data != self.field.initial)

    def as_field_group(self) -> SafeString:
        # As editor.js reads them: `name=a|b&other=c`.
        needs = self.form.conditions(self.name).items()
        conditions = "&".join(f"{self.form.deciding(name).html_name}={'|'.join(texts)}" for name, texts in needs)
        if len(self.data) > _LONGEST_CACHED_TEXT or self.name in self.form.errors:
            return self.render(context={"field": self, "conditions": conditions, "applies": self.applies})
        return _render_cached(self.field, self.name, self.form.prefix, self.data, conditions, self.applies)

    def as_widget(self, widget: Any = None, attrs: Any = None, only_initial: bool = False) -> SafeString:
        field = self.field
        attrs = {
            "aria-describedby": f"n-{self.html_name}",
            "placeholder": field.placeholder or False,
            "list": field.datalist or False,
            "data-picks": field.picks or False,
            "class": field.mono and "mono",
        }
        return super().as_widget(field.widget_for(self.data), attrs)


@lru_cache(maxsize=2048)
def _render_cached(
    field: TextField, name: str, prefix: str | None, text: str, conditions: str, applies: bool
) -> SafeString:
    """Most fields look the same on every page, and rendering their widgets would take most of its time."""
    bound = DefinitionForm([("", {name: field})], {}, None, prefix, {name: text})[name]
    return bound.render(context={"field": bound, "conditions": conditions, "applies": applies})


@dataclass
class Fieldset:
    title: str  # One that has a title can be collapsed.
    fields: list[BoundField]

    @property
    def set_count(self) -> int:
        return sum(field.is_set for field in self.fields if field.applies and field.name != "name")

    @property
    def applies(self) -> bool:
        return any(field.applies for field in self.fields)

    @property
    def has_errors(self) -> bool:
        return any(field.name in field.form.errors for field in self.fields)


class DefinitionForm(forms.Form):
    bound_field_class = BoundField
    use_required_attribute = False
    default_renderer = DjangoTemplates()  # Whichever the project around it has chosen.

    def __init__(
        self,
        fieldsets: Sequence[tuple[str, Fields]],
        stored: dict[str, Any],
        data: QueryDict | None,
        prefix: str | None = None,
        initial: Mapping[str, str] | None = None,
    ) -> None:
        """A fieldset is a title and its fields. `initial` gives first texts that do not come from `stored`."""
        # It is bound even with no data, since a stored definition can have faults to show.
        super().__init__(data or {}, auto_id="f-%s", prefix=prefix, initial=dict(initial or {}), empty_permitted=True)
        self.stored, self._fieldsets = stored, fieldsets
        for _, fields in fieldsets:
            self.fields.update(fields)  # Forms share these, so none may change them.

    def __getitem__(self, name: str) -> BoundField:
        return cast(BoundField, super().__getitem__(name))

    def add_prefix(self, field_name: str) -> str:
        return f"{self.prefix}.{field_name}" if self.prefix else field_name

    def conditions(self, name: str) -> Conditions:
        """Return the texts that other fields must hold for this one to be shown and read."""
        return {}

    def deciding(self, name: str) -> BoundField:
        """Return the field that a condition names."""
        return self[name]

    @cached_property
    def fieldsets(self) -> list[Fieldset]:
        return [Fieldset(title, [self[name] for name in fields]) for title, fields in self._fieldsets]

    @cached_property
    def collapsible(self) -> Fieldset:
        """The fields of all the fieldsets that have a title."""
        return Fieldset("", [field for each in self.fieldsets if each.title for field in each.fields])

    @property
    def texts(self) -> dict[str, str]:
        return {name: self[name].data for name in self.fields}

    def clean(self) -> None:
        """Keep the values and errors of only those fields that change the definition."""
        edited = {name for name in self.changed_data if self[name].applies and self[name].field.stored}
        self.cleaned_data = {name: value for name, value in self.cleaned_data.items() if name in edited}
        for name in self.errors.keys() - edited:
            del self.errors[name]

    def value(self) -> dict[str, Any]:
        """Return the stored definition with the changes laid over it, or raise `InvalidInput`."""
        if not self.is_valid():
            raise InvalidInput([Problem(str(errors[0]), self[name].path) for name, errors in self.errors.items()])
        definition = deepcopy(self.stored)
        for name, value in self.cleaned_data.items():
            _put(definition, self[name].path, value)
        return definition

    def field_at(self, path: Location) -> BoundField | None:
        """Return the field that a problem at this path is about: the nearest above it, or else the first below."""
        fields = [self[name] for name in self.fields if self[name].applies and self[name].field.stored]
        above = [field for field in fields if path[: len(field.path)] == field.path]
        below = (field for field in fields if path and field.path[: len(path)] == path)
        return max(above, key=lambda field: len(field.path), default=None) or next(below, None)


def opened_version(posted: Mapping[str, Any]) -> int:
    """Return the version that a form was opened at. One that is missing or spoiled matches nothing."""
    text = posted.get("version", "")
    return int(text) if text.isdecimal() and len(text) < 20 else -1


def _put(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        if not isinstance(data.get(key), dict):
            if value is None:
                return
            data[key] = {}
        data = data[key]
    if value is None:
        data.pop(path[-1], None)
    else:
        data[path[-1]] = value
