"""The base class and the value types that every definition is made of."""

import json
import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from schedapp.spec.names import check_name, is_mark
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.values import read_number, resolve_spellings
from schedapp.timetable.durations import format_duration, parse_duration
from schedapp.timetable.moments import parse_moment
from schedapp.timetable.zones import get_zone

MAX_VALUE_BYTES = 1_000_000


class Spec(BaseModel):
    """Immutable. An unknown key is refused, and a key left blank is the same as one left out.

    The common ones give empty lists and dicts by `default_factory`: pydantic would deep-copy a plain default.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, serialize_by_alias=True)

    @classmethod
    def parse(cls, data: object, *path: str | int) -> Self:
        """Validate, raising `InvalidInput` with one problem for each fault. `path` is where the data was found."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InvalidInput(problems_of(error.errors())).under(*path) from None

    def written(self, *leave_out: str) -> dict[str, Any]:
        """Return the keys that were given, as plain data that `parse` reads back."""
        return self.model_dump(mode="json", exclude_unset=True, exclude=set(leave_out))

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = keys_of(cls)
        if data.keys() <= known:
            return {key: value for key, value in data.items() if value is not None}
        from schedapp.spec.unknown_keys import advice_on  # It knows the classes that are built on this one.

        unknown = [str(key) for key in data if key not in known][:5]
        raise InvalidInput([Problem(f"unknown key{advice_on(key, cls)}", (key,)) for key in unknown])


@cache
def keys_of(spec: type[Spec]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in spec.model_fields.items())


_PLAIN_MESSAGES = {
    "missing": "this is required",
    "model_type": "expected keys and values here",
    "dict_type": "expected keys and values here",
    "list_type": "expected a list here",
    "string_type": "expected text here; put it in quotes",
}


def problems_of(errors: Iterable[Any]) -> list[Problem]:
    """Return pydantic's errors as problems, in plainer words."""
    problems = []
    for error in errors:
        path = tuple(part for part in error["loc"] if part != "[key]")
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, InvalidInput):
            problems += cause.under(*path).problems
        else:
            message = str(cause or _PLAIN_MESSAGES.get(error["type"]) or error["msg"].removeprefix("Input "))
            problems.append(Problem(message, path))
    return problems


def refuse_repeats(names: Iterable[str], key: str) -> None:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            raise InvalidInput(f"{name!r} is used twice; give each its own name", key, index, "name")
        seen.add(name)


_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError("this holds a NUL or a broken Unicode character; remove it")
    return text


def matching(pattern: str, advice: str) -> AfterValidator:
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        # To a pattern, `\w` leaves out the vowel signs of scripts such as Hindi and Thai, so a letter stands in.
        letters = text if text.isascii() else "".join("é" if is_mark(letter) else letter for letter in text)
        if not compiled.fullmatch(letters):
            raise ValueError(f"{text[:60]!r} will not do: {advice}")
        return text

    return AfterValidator(check)


def shorthand(key: str, spec: type[Spec]) -> BeforeValidator:
    """Let a bare text stand for `{key: text}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=spec | str
    )


def _as_text(value: object) -> object:
    """Return a number or a boolean as the text that it was read from; see `spec.values`."""
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float | dict | date) else value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_strict_json = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode


def _json_value(value: Any) -> Any:
    if type(value) in (dict, list) and not value:
        return type(value)()
    try:
        text = _strict_json(resolve_spellings(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"only JSON values can be stored: {error}") from None
    if len(storable(text).encode()) > MAX_VALUE_BYTES:
        raise ValueError("this is over the limit of 1 MB; pass a path or an address instead")
    return json.loads(text)


def _positive(seconds: float) -> float:
    if not seconds:
        raise ValueError("this must be longer than zero")
    return seconds


def variable_name(name: str) -> str:
    """Return an input's or a step's name as it appears in an environment variable's."""
    return re.sub(r"[^A-Z0-9]", "_", name.upper())


def _distinct_variables(inputs: dict[str, Any]) -> dict[str, Any]:
    if len(set(map(variable_name, inputs))) < len(inputs):
        raise ValueError("two names differ only in letter case or punctuation; rename one")
    return inputs


AnyCase = BeforeValidator(_lower_case)
OneOrMany = BeforeValidator(_as_list)
FromText = BeforeValidator(read_number)  # For a whole number, which pydantic would not read from `1e3` or `0x1F`.
IsJson = AfterValidator(_json_value)

Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(storable)]
Name = Annotated[Text, AfterValidator(check_name)]
# Of a step, a queue, a calendar or a channel, which forms and options list with commas between them.
ListedName = Annotated[Name, matching(r"[^,]*", "this kind of name cannot hold a comma")]
LabelKey = Annotated[Text, matching(r"\w[\w./-]{0,199}", "use up to 200 letters, digits and . _ - /")]
VariableName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "use letters, digits and _, and start with a letter")]
InputName = Annotated[str, matching(r"[^\W\d][\w-]{0,99}", "use letters, digits, _ and -, and start with a letter")]
Inputs = Annotated[dict[InputName, Any], IsJson, AfterValidator(_distinct_variables)]
Labels = dict[LabelKey, Text]
Count = Annotated[int, Field(ge=1, le=1_000_000_000), FromText]
Duration = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration(read_number(value)), json_schema_input_type=str | float),
    PlainSerializer(format_duration, when_used="json"),
]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
ZoneName = Annotated[Text, AfterValidator(lambda name: get_zone(name).key)]
Moment = Annotated[str, BeforeValidator(lambda value: parse_moment(value).isoformat())]
