"""The editor's form fields. Each shows one key of a definition as text, and reads the text back.

They check nothing that `spec` checks. An `initial` text is what a field shows while its key is not set.
"""

import json
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Self

from django import forms

from schedapp.spec.values import read_value


class TextField(forms.Field):
    wide = False
    mono = False

    def __init__(
        self,
        label: str,
        *,
        initial: str = "",
        placeholder: str = "",
        datalist: str = "",
        picks: str = "",
        wide: bool | None = None,
        mono: bool = False,
        key: str = "",
        stored: bool = True,
        **kwargs: Any,
    ) -> None:
        """`key` is a dotted path into the definition, where that is not the field's name.

        A field that is not `stored` has no key, and is read by the code that made the form.
        `picks` names the list that picker.js shows beneath it, in a project.
        """
        super().__init__(label=label, initial=initial, required=False, **kwargs)
        self.placeholder, self.datalist, self.key, self.stored = placeholder, datalist, key, stored
        self.picks = picks
        self.wide = self.wide if wide is None else wide
        self.mono = self.mono or mono

    # A field that is made anew for each request must still find its cached HTML.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, TextField) and self._attributes() == other._attributes()

    def __hash__(self) -> int:
        return hash(self.label)

    def _attributes(self) -> dict[str, Any]:
        return vars(self) | {"class": type(self), "widget": type(self.widget)}

    def inheriting(self, value: Any) -> Self:
        """Return a copy that shows what a step gets from its job when the field is left blank."""
        field = copy(self)
        field.placeholder = self.to_text(value)
        return field

    def to_text(self, value: Any) -> str:
        return str(value)

    def from_text(self, text: str) -> Any:
        return text.strip()

    def to_python(self, value: Any) -> Any:
        """Return the key's value, or None to leave the key out."""
        return None if value == self.initial or not value.strip() else self.from_text(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(initial != data)

    def widget_for(self, text: str) -> forms.Widget:
        """Return the field's widget, or another where that one would lose some of the text."""
        if "\n" in text or isinstance(self.widget, forms.Textarea):
            return forms.Textarea({"rows": min(max(2, text.count("\n") + 1), 16)})
        widget: forms.Widget = self.widget
        return widget


Fields = Mapping[str, TextField]


class ListField(TextField):
    separator = ", "

    def to_text(self, value: Any) -> str:
        return value if isinstance(value, str) else self.separator.join(map(str, value))

    def from_text(self, text: str) -> Any:
        return [item.strip() for item in text.split(self.separator.strip(" ")) if item.strip()]


class CodeField(TextField):
    """Text of several lines, whose white space matters."""

    widget = forms.Textarea
    wide = mono = True

    def from_text(self, text: str) -> Any:
        return text


class LinesField(ListField, CodeField):
    separator = "\n"


class JSONField(CodeField):
    def to_text(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, indent=2)

    def from_text(self, text: str) -> Any:
        try:
            return json.loads(text, parse_constant=int)  # `int` refuses NaN.
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(f"this is not valid JSON: {error}") from None


class NameOrJSONField(JSONField):
    widget: Any = forms.TextInput

    def to_text(self, value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def from_text(self, text: str) -> Any:
        return super().from_text(text) if text.lstrip()[0] in "[{" else text.strip()


class PairsField(CodeField):
    """A `name=value` a line. Text that would not read back as itself is shown in JSON's quotes."""

    def __init__(self, label: str, example: str, help_text: str = "", *, typed: bool = False, key: str = "") -> None:
        super().__init__(label, placeholder=example, help_text=f"One a line. {help_text}".strip(), key=key)
        self.typed = typed

    def to_text(self, value: Any) -> str:
        return "\n".join(f"{name}={self._write(item)}" for name, item in value.items())

    def from_text(self, text: str) -> Any:
        pairs = {}
        for number, line in enumerate(text.split("\n"), 1):
            name, equals, value = (part.strip() for part in line.partition("="))
            if name in pairs:
                raise forms.ValidationError(f"line {number}: {name} is given twice; remove one")
            if equals:
                pairs[name] = self._read(value)
            elif name:
                raise forms.ValidationError(f"line {number}: write name=value")
        return pairs

    def _read(self, text: str) -> Any:
        value = read_value(text)
        return value if self.typed or isinstance(value, str) else text

    def _write(self, value: Any) -> str:
        is_plain = isinstance(value, str) and value.isprintable() and self._read(value.strip()) == value
        return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


class Chips(forms.RadioSelect):
    template_name = "schedapp/editor/chips.html"


class Cards(forms.RadioSelect):
    """Radio buttons with room for a hint in each label."""

    template_name = "schedapp/editor/choice_cards.html"


def choices_of(values: Iterable[str], blank: str = "") -> dict[str, str]:
    """Return choices that are their own labels, after a choice of none if `blank` gives its label."""
    choices = {"": blank} if blank else {}
    return choices | {value: value for value in values}


class ChoiceField(TextField):
    widget: Any = forms.Select

    def __init__(self, label: str, choices: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(label, **kwargs)
        self.choices = choices
        self.wide = self.wide or self.widget.use_fieldset

    def inheriting(self, value: Any) -> Self:
        field = copy(self)
        field.choices = {key: label if key else "As the job's default" for key, label in self.choices.items()}
        return field

    def widget_for(self, text: str) -> forms.Widget:
        """Offer too whatever is set but is no longer a choice, so that saving does not drop it."""
        unknown = [value for value in self.widget.format_value(text) if value and value not in self.choices]
        widget: forms.Widget = type(self.widget)(choices={**self.choices, **choices_of(unknown)})
        return widget


class CheckboxChips(forms.CheckboxSelectMultiple):
    """Its value is one text, with commas, as it is in a link to the preview page."""

    template_name = "schedapp/editor/checkbox_chips.html"

    def format_value(self, value: Any) -> Any:
        return value.split(", ")

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return ", ".join(filter(None, data.getlist(name)))


class MultipleChoiceField(ChoiceField, ListField):
    widget = CheckboxChips

    def to_python(self, value: Any) -> Any:
        return None if value == self.initial else self.from_text(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return set(self.from_text(initial)) != set(self.from_text(data))


class YesNoField(ChoiceField):
    def __init__(self, label: str, **kwargs: Any) -> None:
        super().__init__(label, {"": "Default", "yes": "Yes", "no": "No"}, **kwargs)

    def to_text(self, value: Any) -> str:
        return "yes" if value else "no"

    def from_text(self, text: str) -> Any:
        return text == "yes"


class GroupField(ChoiceField):
    """Turns on a key such as `sensor`, which has an effect even when it is empty, and shows the fields beneath it."""

    wide = True

    def to_text(self, value: Any) -> str:
        return "no" if value is False else "yes"

    def from_text(self, text: str) -> Any:
        return {} if text == "yes" else False


class Checkbox(forms.Widget):
    template_name = "schedapp/editor/checkbox.html"


class CheckboxField(YesNoField):
    widget = Checkbox
    wide = True

    def widget_for(self, text: str) -> forms.Widget:
        return Checkbox()
