"""YAML and JSON as plain data, with the line that each value came from."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import YAMLError

from schedapp.spec.problems import InvalidInput, Location, Problem

MAX_FILE_BYTES = 20_000_000
_MAX_DEPTH = 100
_TAG = "tag:yaml.org,2002:"
# Under these keys 1.10, 007 and True mean just what was typed.
_TEXT_KEYS = frozenset(
    {"name", "description", "shell", "stdin", "body", "queue", "user", "needs", "version"}
    | {"env_vars", "labels", "annotations", "custom_context", "headers"}
)
_DATA_KEYS = frozenset({"inputs", "json", "config"})


@dataclass
class Document:
    name: str
    content: bytes

    @classmethod
    def open(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                document = cls(str(path), file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise InvalidInput([Problem(f"cannot read this: {error.strerror}", file=str(path))]) from None
        document.check_size(len(document.content))
        return document

    def check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise self._refuse("a file can be at most 20 MB, with aliases counted as expanded; split it")

    def data(self) -> Any:
        self.check_size(len(self.content))
        try:
            if self.name.lower().endswith(".json"):
                return json.loads(self.content, object_pairs_hook=self._without_repeats)
            return self._root and YAML(typ="safe").constructor.construct_document(self._root)
        except InvalidInput:
            raise
        except json.JSONDecodeError as error:
            raise self._refuse(f"this is not valid JSON: {error.msg}", error.lineno) from None
        except YAMLError as error:
            raise self._refuse_yaml(error) from None
        except (ValueError, RecursionError) as error:
            raise self._refuse(f"cannot read this: {error}") from None

    def locate(self, error: InvalidInput) -> InvalidInput:
        """The same problems, with this file's name and lines."""
        return type(error)([replace(p, file=self.name, line=p.line or self._line(p.path)) for p in error.problems])

    @cached_property
    def _root(self) -> Any:
        self._check_expansion()
        root = YAML(typ="safe").compose(self.content)
        _keep_text(root, as_text=False, is_data=False)
        return root

    def _check_expansion(self) -> None:
        """Bound depth and aliases on the flat stream of events, before anything recurses."""
        size, sizes, open_nodes = 0, dict[str, int](), []
        for event in YAML(typ="safe").parse(self.content):
            if isinstance(event, events.ScalarEvent):
                sizes[event.anchor] = len(event.value) + 1
                size += sizes[event.anchor]
            elif isinstance(event, events.CollectionStartEvent):
                open_nodes.append((event.anchor, size))
                size += 1
                if event.anchor:
                    sizes[event.anchor] = MAX_FILE_BYTES  # An alias to it from inside would never end.
                if len(open_nodes) > _MAX_DEPTH:
                    raise self._refuse(f"this is nested more than {_MAX_DEPTH} deep", event.start_mark.line + 1)
            elif isinstance(event, events.CollectionEndEvent):
                anchor, before = open_nodes.pop()
                sizes[anchor] = size - before
            elif isinstance(event, events.AliasEvent):
                size += sizes.get(event.anchor, 0)
                self.check_size(size)

    def _line(self, path: Location) -> int | None:
        try:
            node = self._root
        except (YAMLError, InvalidInput):  # Some JSON is not YAML.
            return None
        line = None
        for part in path:
            if isinstance(node, nodes.SequenceNode) and isinstance(part, int) and part < len(node.value):
                key = node = node.value[part]
            elif isinstance(node, nodes.MappingNode):
                pairs = node.value[part:] if isinstance(part, int) else [p for p in node.value if p[0].value == part]
                if not pairs:
                    break
                key, node = pairs[0]
            else:
                break
            line = key.start_mark.line + 1
        return line

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {}
        for key, value in pairs:
            if key in found:
                raise self._refuse(f"the key {key!r} is given twice in one object; remove one")
            found[key] = value
        return found

    def _refuse_yaml(self, error: Any) -> InvalidInput:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            return self._refuse("this is not text in UTF-8; save it as UTF-8")
        cause = " ".join(filter(None, [error.context, error.problem]))
        if "alias" in cause or "cannot start any token" in cause:
            cause += "; quote a value that starts with * or @, and indent with spaces, not tabs"
        return self._refuse(f"this is not valid YAML: {cause}", mark.line + 1)

    def _refuse(self, message: str, line: int | None = None) -> InvalidInput:
        return InvalidInput([Problem(message, file=self.name, line=line)])


def _keep_text(node: Any, as_text: bool, is_data: bool) -> None:
    """Retag the scalars that are text to us. YAML 1.2 has no dates, so those always are."""
    if isinstance(node, nodes.ScalarNode):
        kind = str(node.tag).removeprefix(_TAG)
        if kind in ("timestamp", "value") or (as_text and kind in ("int", "float", "bool")):
            node.tag = _TAG + "str"
    elif isinstance(node, nodes.SequenceNode):
        for item in node.value:
            _keep_text(item, as_text, is_data)
    elif node is not None:
        for key, value in node.value:
            _keep_text(key, True, is_data)
            name = key.value if isinstance(key, nodes.ScalarNode) and not (is_data or as_text) else None
            _keep_text(value, as_text or name in _TEXT_KEYS, is_data or name in _DATA_KEYS)
