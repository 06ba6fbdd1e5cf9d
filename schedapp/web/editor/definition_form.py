"""A set of controls over one part of a definition.

Only a control whose text differs from what it first showed is read. So whatever was not touched, or not shown at all,
is saved exactly as it stood.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from schedapp.spec.problems import InvalidInput, Location, Problem
from schedapp.web.editor.fields import WORD, Codec

Widget = Literal["text", "cron", "time", "moment", "area", "select", "check", "checks", "choices", "chips"]


class Option(NamedTuple):
    value: str
    label: str
    hint: str = ""


def options(values: Iterable[object], blank: str = "") -> list[Option]:
    """Values that name themselves, after an option for none if `blank` names it."""
    return [Option("", blank)] * bool(blank) + [Option(str(value), str(value)) for value in values]


@dataclass(frozen=True)
class Control:
    key: str  # A dotted path into the definition.
    label: str
    hint: str = ""
    widget: Widget = "text"
    codec: Codec = WORD
    options: Sequence[Option] = field(default=(), hash=False)  # Under a cron expression, its presets.
    default: str = ""  # What it shows while its key is not set.
    placeholder: str = ""
    # It applies only while these controls hold such values.
    needs: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    wide: bool = False
    mono: bool = False
    suggests: str = ""  # The id of a datalist.
    stored: bool = True  # False if it only steers other controls.
    alias: str = ""  # Its name in the form, where two controls share a key.

    @property
    def name(self) -> str:
        return self.alias or self.key

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.key.split("."))


class Section(NamedTuple):
    title: str  # It folds away if it has one.
    controls: Sequence[Control]


@dataclass
class Field:
    """A control as one form shows it."""

    control: Control
    name: str
    text: str
    needs: str  # For static/editor.js: `name=a|b&other=c`.
    applies: bool
    errors: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> list[str]:
        return self.text.split(", ") if self.control.widget == "checks" else [self.text]

    @property
    def options(self) -> list[Option]:
        """With whatever is set but no longer on offer, so that saving does not drop it."""
        known = {option.value for option in self.control.options}
        return [*self.control.options, *options(value for value in self.chosen if value and value not in known)]

    @property
    def widget(self) -> str:
        """A plainer one, where the control's own would lose some of the text."""
        widget = self.control.widget
        if widget == "moment":
            return "datetime-local" if re.fullmatch(r"([\d-]{10}T\d\d:\d\d)?", self.text) else "text"
        return "area" if widget == "text" and "\n" in self.text else widget

    @property
    def rows(self) -> int:
        return min(max(2, self.text.count("\n") + 1), 16)

    @property
    def html(self) -> SafeString:
        if self.errors or self.text != self.control.default:
            return _render(self)
        return _render_unset(self.control, self.name, self.needs, self.applies)


def _render(item: Field) -> SafeString:
    return render_to_string("schedapp/editor/field.html", {"field": item})


@lru_cache(maxsize=2048)
def _render_unset(control: Control, name: str, needs: str, applies: bool) -> SafeString:
    """Most of a form is controls that are not set, and rendering those was most of a page's time."""
    return _render(Field(control, name, control.default, needs, applies))


class Fieldset(NamedTuple):
    title: str
    fields: list[Field]

    @property
    def set_count(self) -> int:
        """How many of its settings are set."""
        settings = (item for item in self.fields if item.applies and item.control.key != "name")
        return sum(item.text != item.control.default for item in settings)

    @property
    def applies(self) -> bool:
        return any(item.applies for item in self.fields)

    @property
    def has_errors(self) -> bool:
        return any(item.errors for item in self.fields)


class DefinitionForm:
    def __init__(
        self,
        prefix: str,
        sections: Sequence[Section],
        original: dict[str, Any],
        posted: QueryDict | None,
        first_texts: Mapping[str, str] | None = None,
    ) -> None:
        """`first_texts` gives what controls first show, where that is not simply their key's value."""
        self.prefix, self.sections, self.original = prefix, sections, original
        controls = [control for section in sections for control in section.controls]
        self.first = {control.name: self._shown(control) for control in controls} | dict(first_texts or {})
        self.texts = self.first | {
            control.name: _typed(control, posted.getlist(prefix + control.name))
            for control in controls
            if posted is not None and prefix + control.name in posted
        }
        self.fields = {control.name: self._field(control) for control in controls}

    def __getitem__(self, name: str) -> Field:
        return self.fields[name]

    @property
    def folds(self) -> list[Fieldset]:
        return [
            Fieldset(title, [self.fields[control.name] for control in controls]) for title, controls in self.sections
        ]

    @property
    def folded_count(self) -> int:
        return sum(fold.set_count for fold in self.folds if fold.title)

    @property
    def has_folded_errors(self) -> bool:
        return any(fold.has_errors for fold in self.folds if fold.title)

    def is_changed(self, name: str) -> bool:
        return _same_form(self.fields[name], self.texts[name]) != _same_form(self.fields[name], self.first[name])

    def value(self) -> dict[str, Any]:
        """The definition with the changes laid over it."""
        data, problems = deepcopy(self.original), []
        for name, item in self.fields.items():
            control = item.control
            if control.stored and item.applies and self.is_changed(name):
                is_unset = item.text == control.default or not (item.text.strip() or control.widget == "checks")
                try:
                    _put(data, control.path, None if is_unset else control.codec.read(item.text))
                except ValueError as error:
                    problems.append(Problem(str(error), control.path))
        if problems:
            raise InvalidInput(problems)
        return data

    def field_at(self, path: Location) -> Field | None:
        """The control that a problem at this path is about."""
        applying = [item for item in self.fields.values() if item.applies and item.control.stored]
        holders = [item for item in applying if path[: len(item.control.path)] == item.control.path]
        inside = (item for item in applying if path and item.control.path[: len(path)] == path)
        return max(holders, key=lambda item: len(item.control.path), default=None) or next(inside, None)

    def _shown(self, control: Control) -> str:
        value: Any = self.original
        for key in control.path:
            value = value.get(key) if isinstance(value, dict) else None
        return control.default if value is None or not control.stored else _lines(control.codec.show(value))

    def _field(self, control: Control) -> Field:
        needs = {name: values for name, values in control.needs.items() if name in self.texts}
        return Field(
            control,
            self.prefix + control.name,
            self.texts[control.name],
            "&".join(f"{self.prefix}{name}={'|'.join(values)}" for name, values in needs.items()),
            all(self.texts[name] in values for name, values in needs.items()),
        )


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _typed(control: Control, values: list[str]) -> str:
    # A hidden value comes before each checkbox, since a browser sends nothing for one that is not ticked.
    return ", ".join(filter(None, values)) if control.widget == "checks" else _lines(values[-1])


def _same_form(item: Field, text: str) -> object:
    return set(text.split(", ")) if item.control.widget == "checks" else text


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
