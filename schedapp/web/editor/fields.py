"""How a definition's values are shown in a form's controls, and read back. None stands for a key that is not set."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple


class Codec(NamedTuple):
    show: Callable[[Any], str]
    read: Callable[[str], Any]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _from_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=int)  # `int` refuses NaN.
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not valid JSON: {error}") from None


def _pairs(typed: bool) -> Codec:
    """A `name=value` a line. Text that would not read back as itself is shown in JSON's quotes."""

    def read_value(text: str) -> Any:
        with suppress(ValueError):
            if isinstance(value := _from_json(text), str) or typed:
                return value
        return text

    def show_value(value: Any) -> str:
        is_plain = isinstance(value, str) and value.isprintable() and read_value(value.strip()) == value
        return str(value) if is_plain else _as_json(value)

    def read(text: str) -> dict[str, Any]:
        pairs = {}
        for number, line in enumerate(text.split("\n"), 1):
            name, equals, value = (part.strip() for part in line.partition("="))
            if name in pairs:
                raise ValueError(f"line {number}: {name} is given twice; remove one")
            if equals:
                pairs[name] = read_value(value)
            elif name:
                raise ValueError(f"line {number}: write name=value")
        return pairs

    return Codec(lambda pairs: "\n".join(f"{name}={show_value(value)}" for name, value in pairs.items()), read)


def _listed(separator: str) -> Codec:
    def read(text: str) -> list[str]:
        return [item.strip() for item in text.split(separator.strip(" ")) if item.strip()]

    return Codec(lambda items: separator.join(map(str, items)), read)


WORD = Codec(str, str.strip)
TEXT = Codec(str, str)  # Its white space matters.
YES_NO = Codec(lambda value: "yes" if value else "no", lambda text: text == "yes")
# A group of keys that is on even when it is empty, such as a sensor.
GROUP = Codec(lambda value: "no" if value is False else "yes", lambda text: {} if text == "yes" else False)
WORDS = _listed(", ")
LINES = _listed("\n")
PAIRS = _pairs(typed=False)
VALUES = _pairs(typed=True)
JSON = Codec(lambda value: json.dumps(value, ensure_ascii=False, indent=2), _from_json)
