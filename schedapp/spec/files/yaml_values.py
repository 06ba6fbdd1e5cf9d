"""Builds plain data from the YAML parser's events.

The library's own loaders take several passes in Python, which would be most of the time of a large deploy. They also
let a key be given twice, and set no limit on nesting or on what aliases expand to.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml import events

from schedapp.spec.files import limits
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.values import NUMBER, Spelling, read_number, read_value

_MAX_DEPTH = 100
_NULLS = ("", "~", "null", "Null", "NULL")
_WORDS = dict.fromkeys(_NULLS) | {"true": True, "false": False}
_CAPITALISED = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_SIGNED_EXPONENT = re.compile(r"[eE][-+]")  # As in 1e-3, which cannot be a version or a hash.
_TAG = "tag:yaml.org,2002:"
_NUMBER_TAGS = (_TAG + "int", _TAG + "float")
_TAGS = frozenset({None, *_NUMBER_TAGS, *(_TAG + name for name in ("str", "bool", "null", "map", "seq"))})


class _Anchor(NamedTuple):
    value: Any
    size: int  # In characters, with its own aliases expanded.
    values: int  # Likewise.
    height: int


class YamlReader:
    def __init__(self, content: bytes, is_export: bool) -> None:
        self._events: Iterator[Any] = yaml.parse(content, yaml.CBaseLoader)
        self._is_export = is_export
        self._size = len(content)  # With the aliases so far expanded.
        self._written_values = self._aliased_values = 0
        self._top_key = ""
        self._anchors: dict[str, _Anchor] = {}
        self._deepest = 0
        self._position = 0  # Where the last collection ended.

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, events.NodeEvent) and (value := self._node(event, 0)) is not None:
                if found is not None:
                    raise _refuse("a second document starts here; give it a file of its own", event)
                found = value
        return found

    def documents(self) -> list[Any]:
        return [self._node(event, 0) for event in self._events if isinstance(event, events.NodeEvent)]

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is events.AliasEvent:
            return self._alias(event, depth)
        return self._anchored(event, depth) if event.anchor else self._value(event, depth)

    def _value(self, event: Any, depth: int) -> Any:
        self._written_values += 1
        if event.tag not in _TAGS:
            raise _refuse("YAML tags are not read; quote a value that starts with !", event)
        if type(event) is events.ScalarEvent:
            return self._scalar(event)
        self._descend(depth + 1, event)
        if type(event) is events.SequenceStartEvent:
            return [self._node(item, depth + 1) for item in self._until(events.SequenceEndEvent, depth + 1)]
        return self._mapping(depth + 1)

    def _scalar(self, event: Any) -> Any:
        """Apply the rule of `spec.values`, to which YAML adds its own spellings of true, false, null and numbers."""
        text = event.value
        if event.tag == _TAG + "str" or (event.style and not event.tag):
            return text
        if text in _WORDS:
            return _WORDS[text]
        if text in _CAPITALISED:
            return Spelling.of(text, _CAPITALISED[text])
        if not NUMBER.fullmatch(text):
            return text
        is_number = event.tag in _NUMBER_TAGS or _SIGNED_EXPONENT.search(text)
        return Spelling.of(text, read_number(text)) if is_number else read_value(text)

    def _until(self, end: type[Any], depth: int) -> Iterator[Any]:
        """Yield the first event of each entry of a collection."""
        is_limited, count = depth == 2 and self._top_key in limits.DEFINITION_KEYS and not self._is_export, 0
        while type(event := next(self._events)) is not end:
            if is_limited and (count := count + 1) > limits.MAX_OF_A_KIND:
                raise _refuse(limits.too_many(self._top_key), event)
            yield event
        self._position = event.end_mark.index

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(events.MappingEndEvent, depth):
            key = self._key(event, depth)
            if depth == 1:
                self._top_key = key
            value = self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _refuse("<< takes keys and values, such as *defaults", event)
                    merged = source | merged
            elif key in own:
                raise _refuse(f"the key {key!r} is given twice; remove one", event)
            else:
                own[key] = value
        return merged | own if merged else own

    def _key(self, event: Any, depth: int) -> str:
        """Return the key as it was typed, whatever it would mean as a value."""
        if type(event) is events.ScalarEvent and not (event.anchor or event.tag):
            return str(event.value)
        key = self._node(event, depth)
        if isinstance(key, list | dict):
            raise _refuse("a key must be text; quote a value that starts with { or [", event)
        return str(key) if isinstance(key, str) else json.dumps(key)

    def _anchored(self, event: Any, depth: int) -> Any:
        size_before, deepest_before = self._size, self._deepest
        values_before = self._written_values + self._aliased_values
        self._deepest, self._position = depth, event.end_mark.index
        value = self._value(event, depth)
        size = self._position - event.start_mark.index + self._size - size_before
        values = self._written_values + self._aliased_values - values_before
        self._anchors[event.anchor] = _Anchor(value, size, values, self._deepest - depth)
        self._deepest = max(deepest_before, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchor := self._anchors.get(event.anchor)) is None:
            raise _refuse(f"there is no anchor {event.anchor!r} before this; quote a value that starts with *", event)
        self._descend(depth + anchor.height, event)
        self._size += anchor.size
        self._aliased_values += anchor.values
        if self._size > limits.MAX_FILE_BYTES:
            raise _refuse(limits.TOO_LARGE, event)
        if self._aliased_values > limits.MAX_ALIASED_VALUES:
            raise _refuse(limits.TOO_MANY_ALIASED, event)
        return anchor.value

    def _descend(self, depth: int, event: Any) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > _MAX_DEPTH:
            raise _refuse(f"this is nested more than {_MAX_DEPTH} deep", event)


def _refuse(message: str, event: Any) -> InvalidInput:
    return InvalidInput([Problem(message, line=event.start_mark.line + 1)])
