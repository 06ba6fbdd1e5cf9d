"""Builds plain data from a YAML parser's events, by YAML 1.2's rules.

The library's own loader takes several passes in Python, which would be most of the time of a large deploy. It would
also make a date of `2027-01-04` and a number of `name: 007`.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from yaml import events

from schedapp.spec.problems import InvalidInput, Problem

_MAX_DEPTH = 100
# Under these keys 1.10, 0x1F and True mean just what was typed.
_TEXT_KEYS = frozenset(
    {"name", "renamed_from", "description", "shell", "stdin", "body", "queue", "pool", "user", "needs", "version"}
    | {"job", "step", "schedule", "calendar", "pid", "scheduleId"}
)
_TEXT_MAPS = frozenset({"env_vars", "labels", "annotations", "custom_context", "headers"})
_DATA_KEYS = frozenset({"inputs", "json", "config", "pools", "parameters"})  # Below these, keys are the user's own.
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {spell(word): word == "true" for word in ("true", "false") for spell in (str.lower, str.title, str.upper)}
# Leading zeros make text: they matter in a postcode, and a key that wants a number reads one from text.
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})|0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,99})(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"
_TAGS = frozenset({None, *(_TAG + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))})


class _Bare(str):
    """An unquoted scalar. What it means depends on the key that it ends up under."""


class Builder:
    def __init__(self, stream: Iterator[Any], most: int) -> None:
        """`most` bounds the size, with aliases counted as expanded."""
        self._stream, self._most, self._size = stream, most, 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # Each one's value, size and height.
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._stream:
            if isinstance(event, events.NodeEvent) and (value := _typed(self._node(event, 0), "")) is not None:
                if found is not None:
                    raise _refuse("a second document starts here; give it a file of its own", event)
                found = value
        return found

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is events.AliasEvent:
            return self._alias(event, depth)
        if event.tag not in _TAGS:
            raise _refuse("YAML tags are not read; quote a value that starts with !", event)
        size, deepest, self._deepest = self._size, self._deepest, depth
        self._grow(1, depth, event)
        value: Any
        if type(event) is events.ScalarEvent:
            self._size += len(event.value)
            value = event.value if event.tag == _TAG + "str" or (event.style and not event.tag) else _Bare(event.value)
        elif type(event) is events.SequenceStartEvent:
            value = [self._node(item, depth + 1) for item in self._until(events.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := next(self._stream)) is not end:
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(events.MappingEndEvent):
            key, value = self._node(event, depth), self._node(next(self._stream), depth)
            if not isinstance(key, str):
                raise _refuse("a key must be text; quote a value that starts with { or [", event)
            if key == "<<" and isinstance(key, _Bare):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _refuse("<< takes keys and values, such as *defaults", event)
                    merged = source | merged
            elif key in own:
                raise _refuse(f"the key {key!r} is given twice; remove one", event)
            else:
                own[str(key)] = value
        return merged | own if merged else own

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _refuse(f"there is no anchor {event.anchor!r} before this; quote a value that starts with *", event)
        value, size, height = self._anchors[event.anchor]
        self._grow(size, depth + height, event)
        return value

    def _grow(self, size: int, depth: int, event: Any) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > _MAX_DEPTH:
            raise _refuse(f"this is nested more than {_MAX_DEPTH} deep", event)
        if self._size > self._most:
            raise _refuse("a file can be at most 20 MB, with aliases counted as expanded; split it", event)


def _typed(value: Any, under: str) -> Any:
    """`under` is `text` or `data` below a key of that sort."""
    if type(value) is dict:
        return {key: _typed(item, under or _sort_of(key, item)) for key, item in value.items()}
    if type(value) is list:
        return [_typed(item, under) for item in value]
    if type(value) is not _Bare:
        return value
    if value in _NULLS:
        return None
    if under == "text":
        return str(value)
    if INTEGER.fullmatch(value):
        return int(value, 0)
    if FLOAT.fullmatch(value) and math.isfinite(number := float(value)):
        return number
    return _BOOLEANS.get(value, str(value))


def _sort_of(key: str, value: Any) -> str:
    if key in (_TEXT_MAPS if type(value) is dict else _TEXT_KEYS):
        return "text"
    return "data" if key in _DATA_KEYS else ""


def _refuse(message: str, event: Any) -> InvalidInput:
    return InvalidInput([Problem(message, line=event.start_mark.line + 1)])
