"""Reads typed text where no field's type says what it is: in inputs, a JSON body or a connector's config.

The rule is the same in files, forms and options. Text is a number, true, false or null only if writing that value
gives the very same text back, so `1.10`, `007` and `1234e56` stay text. A field that does have a type can therefore
always recover what was typed.
"""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from typing import Any, Self

from schedapp.spec.problems import InvalidInput

# As YAML 1.2 writes numbers.
NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,100}(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}")
_SWITCHES = {"true": True, "yes": True, "false": False, "no": False}


def read_value(text: str) -> Any:
    """Return what the text means. A list, an object or a quoted string is read as JSON."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if json.dumps(value, allow_nan=False) == text or isinstance(value, list | dict | str):
            return value
    return text


def read_number(value: Any) -> Any:
    """Return text such as `0x1F` or `1e3` as a number, for a field that wants one. Anything else is unchanged."""
    if not isinstance(value, str) or not NUMBER.fullmatch(value):
        return value
    with suppress(ValueError):
        return int(value, 0 if value.startswith(("0x", "0o")) else 10)
    return float(value) if math.isfinite(float(value)) else value


def read_switch(value: object) -> bool | None:
    """Return the boolean that a value spells, or None, for a key that takes either a boolean or its own settings."""
    return _SWITCHES.get(str(value).strip().lower())


class Spelling(str):
    """A boolean or a number that a file spells in a way of its own, such as YAML's `True` or JSON's `1.50`.

    A field with a type reads the text. A field without one takes `value`.
    """

    value: bool | float

    @classmethod
    def of(cls, text: str, value: bool | float) -> Self:
        spelling = cls(text)
        spelling.value = value
        return spelling


def read_json(content: bytes) -> Any:
    """Read a file or a request. A number such as `2024.10` keeps its spelling, in case its field holds text."""
    return json.loads(content, object_pairs_hook=_without_repeats, parse_float=_spelled_float)


def _spelled_float(text: str) -> float | Spelling:
    number = float(text)
    return number if repr(number) == text else Spelling.of(text, number)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput(f"the key {key!r} is given twice in one object; remove one")
    return found


def resolve_spellings(data: Any) -> Any:
    """Return the data with each `Spelling` in it replaced by its value."""
    if isinstance(data, dict):
        return {key: resolve_spellings(item) for key, item in data.items()}
    if isinstance(data, list):
        return [resolve_spellings(item) for item in data]
    return data.value if isinstance(data, Spelling) else data
