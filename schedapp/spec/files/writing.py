"""Plain data as YAML that `Document`, and any other reader, reads back unchanged."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from io import StringIO
from itertools import chain
from typing import Any, cast

import yaml

from schedapp.spec.values import NUMBER


class _Dumper(yaml.CSafeDumper):
    def scalar_event(self, data: Any) -> yaml.ScalarEvent:
        node = cast(yaml.ScalarNode, self.represent_data(data))
        plain, quoted = (self.resolve(yaml.ScalarNode, node.value, form) for form in ((True, False), (False, True)))
        return yaml.ScalarEvent(None, node.tag, (plain == node.tag, quoted == node.tag), node.value, style=node.style)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if "\n" in data:
            style = "|"
        elif NUMBER.fullmatch(data):  # The library quotes only what YAML 1.1 takes for a number.
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(data: Any) -> str:
    """`yaml.dump` writes the same, but represents a key or a value anew each time, which takes four times as long."""
    dumper = _Dumper(text := StringIO(), allow_unicode=True, width=10_000)
    body = _events(data, lru_cache(maxsize=None, typed=True)(dumper.scalar_event))
    for event in chain(
        [yaml.StreamStartEvent(), yaml.DocumentStartEvent()], body, [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    ):
        dumper.emit(event)
    return text.getvalue()


def _events(data: Any, scalar: Callable[[Any], yaml.Event]) -> Iterator[yaml.Event]:
    if isinstance(data, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, value in data.items():
            yield scalar(key)
            yield from _events(value, scalar)
        yield yaml.MappingEndEvent()
    elif isinstance(data, list | tuple):
        yield yaml.SequenceStartEvent(None, None, True)
        for value in data:
            yield from _events(value, scalar)
        yield yaml.SequenceEndEvent()
    else:
        yield scalar(data)
