"""Another tool's YAML, read key by key, so that whatever was not read can be named by its line."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from schedapp.importers.files import InputFile
from schedapp.importers.result import Imported, place_of
from schedapp.spec.problems import InvalidInput, Location
from schedapp.spec.values import resolve_spellings


class BadValue(ValueError):
    """A value that its own tool would refuse. The message never repeats it, as it may be secret."""

    def __init__(self, node: "Node", expected: str) -> None:
        super().__init__(f"{node.key} should be {expected}")
        self.place = node.place


@dataclass
class Node:
    file: InputFile
    document: int
    path: Location
    value: Any
    _read: dict[str, "Node"] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {})

    def __getitem__(self, key: str) -> "Node":
        """Return what the key holds, which is empty if it is missing, and count it as read."""
        if key not in self._read:
            self._read[key] = Node(self.file, self.document, (*self.path, key), self.mapping().get(key))
        return self._read[key]

    def __iter__(self) -> Iterator["Node"]:
        if self and not isinstance(self.value, list):
            raise BadValue(self, "a list")
        for index, item in enumerate(self.value or ()):
            yield Node(self.file, self.document, (*self.path, index), item)

    @property
    def key(self) -> str:
        name = next((part for part in reversed(self.path) if isinstance(part, str)), "the document")[:60]
        return f"each item of {name}" if self.path and isinstance(self.path[-1], int) else name

    @property
    def line(self) -> int | None:
        return self.file.line(self.path or (0,), self.document)

    @property
    def place(self) -> str:
        return place_of(self.file.name, self.line)

    def mapping(self) -> dict[str, Any]:
        if self and not isinstance(self.value, dict):
            raise BadValue(self, "keys and values")
        return self.value or {}

    def text(self) -> str:
        if isinstance(self.value, list | dict):
            raise BadValue(self, "text")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value)

    def number(self) -> int | None:
        if self and (type(self.value) is not int or self.value < 0):
            raise BadValue(self, "a whole number")
        return self.value if self else None

    def flag(self) -> bool:
        # Kubernetes reads YAML 1.1, which has these words too.
        if (word := self.text().lower()) not in ("", "true", "yes", "on", "false", "no", "off"):
            raise BadValue(self, "true or false")
        return word in ("true", "yes", "on")

    def unread(self, harmless: dict[str, Any]) -> Iterator["Node"]:
        """Yield the keys that were not read, unless they are empty or have a harmless value. `...` is any value."""
        for key in self.mapping().keys() - self._read.keys():
            if (node := self[key]) and harmless.get(key) not in (..., resolve_spellings(node.value)):
                yield node


def documents_in(found: Imported, file: InputFile, if_template: str = "") -> list[Node]:
    """Return the file's documents. One bad file is left out, so that the rest of its folder is still read."""
    try:
        return [Node(file, index, (), value) for index, value in enumerate(file.documents()) if value is not None]
    except InvalidInput as error:
        problem = error.problems[0]
        if if_template and b"{{" in file.content:
            found.leave_out(place_of(file.name, problem.line), if_template)
        else:
            found.refuse(place_of(file.name, problem.line), problem.message)
        return []
