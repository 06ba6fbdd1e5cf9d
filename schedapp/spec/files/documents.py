"""YAML and JSON as plain data, with the line that each value came from."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from yaml import YAMLError, nodes

from schedapp.spec.files.limits import EXPORT_MARK, MAX_FILE_BYTES, TOO_LARGE, check_counts
from schedapp.spec.files.yaml_values import YamlReader
from schedapp.spec.problems import InvalidInput, Location, Problem, unreadable
from schedapp.spec.values import read_json

_EXPORT_START = re.compile(rb'(\xef\xbb\xbf)?[\s{"]{0,20}' + EXPORT_MARK.encode())


@dataclass
class Document:
    name: str
    content: bytes

    @classmethod
    def open(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                document = cls(str(path), file.read(MAX_FILE_BYTES + 1))
                document.content += file.read() if document.is_export else b""
        except OSError as error:
            raise unreadable(path, error) from None
        document.check_size(len(document.content))
        return document

    @property
    def is_export(self) -> bool:
        return bool(_EXPORT_START.match(self.content))

    def check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES and not self.is_export:
            raise self._refuse(TOO_LARGE)

    def data(self) -> Any:
        return self._read(several=False)

    def documents(self) -> list[Any]:
        """Return each document of a file that may hold several."""
        return list(self._read(several=True))

    def _read(self, several: bool) -> Any:
        self.check_size(len(self.content))
        try:
            if self.name.lower().endswith(".json"):
                check_counts(data := read_json(self.content))
                return [data] if several else data
            reader = YamlReader(self.content, self.is_export)
            return reader.documents() if several else reader.document()
        except InvalidInput as error:
            raise self._refuse(error.problems[0].message, error.problems[0].line) from None
        except json.JSONDecodeError as error:
            advice = "JSON allows no comments, single quotes or trailing commas" if error.doc.strip() else "it is empty"
            raise self._refuse_syntax(f"JSON: {error.msg}", error.lineno, advice) from None
        except YAMLError as error:
            raise self._refuse_yaml(error) from None
        except (ValueError, RecursionError) as error:
            raise self._refuse(f"cannot read this: {error}") from None

    def locate(self, error: InvalidInput) -> InvalidInput:
        """Return the same problems, with this file's name and lines."""
        return type(error)([replace(p, file=self.name, line=p.line or self.line(p.path)) for p in error.problems])

    @cached_property
    def _roots(self) -> list[Any]:
        """Each document's tree of nodes, which know their lines. It is read only when there is something to locate."""
        try:
            return list(yaml.compose_all(self.content, yaml.CBaseLoader))
        except (YAMLError, RecursionError):  # Some JSON is not YAML.
            return []

    def line(self, path: Location, document: int = 0) -> int | None:
        node = self._roots[document] if document < len(self._roots) else None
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

    def _refuse_yaml(self, error: Any) -> InvalidInput:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            return self._refuse("this is not plain text in UTF-8; save it as UTF-8, without control characters")
        cause = " ".join(filter(None, [error.context, error.problem]))
        advice = "check the indentation, and quote a value that holds a colon and a space or starts with a quote"
        if "alias" in cause or "cannot start any token" in cause or "tab" in cause:
            advice = "quote a value that starts with * or @, and indent with spaces, not tabs"
        return self._refuse_syntax(f"YAML: {cause}", mark.line + 1, advice)

    def _refuse_syntax(self, cause: str, line: int, advice: str) -> InvalidInput:
        """Describe a syntax error, naming what may have been pasted in with the text and is hard to see."""
        nearby = b"\n".join(self.content.splitlines()[max(line - 2, 0) : line])
        if b"```" in nearby:
            advice = "remove the ``` lines"
        elif "\N{NO-BREAK SPACE}".encode() in nearby:
            advice = "there is a no-break space on this line or the one before; retype it as a plain space"
        return self._refuse(f"this is not valid {cause}; {advice}", line)

    def _refuse(self, message: str, line: int | None = None) -> InvalidInput:
        return InvalidInput([Problem(message, file=self.name, line=line)])
