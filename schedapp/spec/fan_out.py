"""What a step with `for_each` goes over."""

import json
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from schedapp.spec.base import InputName, IsJson, Name, Spec

MAX_ITEMS = 100_000
DEFAULT_PARALLEL = 1000


class InputSource(Spec):
    input: InputName


def read_items(value: object) -> list[Any]:
    """Return a list, or the list that JSON text holds, which is how a shell step gives one. Raises `ValueError`."""
    items = value
    if isinstance(value, str):
        try:
            items = json.loads(value, parse_constant=int)  # `int` refuses NaN.
        except (ValueError, RecursionError):
            items = None
    if not isinstance(items, list):
        raise ValueError("is empty, and not a JSON list" if value in (None, "") else "is not a JSON list")
    if len(items) > MAX_ITEMS:
        raise ValueError(f"has {len(items):,} items, and the limit is {MAX_ITEMS:,}")
    return items


def _read_source(value: object) -> object:
    """Choose the form here, since a plain union would report a fault once for each of its members."""
    if isinstance(value, dict):
        return InputSource.parse(value)
    if not isinstance(value, list):
        return TypeAdapter(Name).validate_python(value)
    try:
        read_items(value)
    except ValueError as error:
        raise ValueError(f"this {error}") from None
    return TypeAdapter(Annotated[list[Any], IsJson]).validate_python(value)


# In a job's resolved steps, a bare name is always a step's.
ForEach = Annotated[
    str | list[Any] | InputSource,
    PlainValidator(_read_source, json_schema_input_type=str | list[Any] | InputSource),
    PlainSerializer(lambda source: source.written() if isinstance(source, InputSource) else source),
]
