"""Reads a delivery's body as the value of the input `event`."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import parse_qsl

from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.http import parse_header_parameters

_MOST_LEVELS = 100


def read_event(body: bytes, content_type: str) -> Any:
    """Return JSON as its value, a form as a map, and anything else as text. A `ValueError` says what is wrong."""
    if not body:
        return ""
    try:
        kind, options = parse_header_parameters(content_type)
        charset = options.get("charset", "utf-8")
        if kind.endswith(("/json", "+json")):
            return read_json(body.decode(charset) if "charset" in options else body)
        if kind == "multipart/form-data":
            return _as_map(_parts(body, content_type, charset))
        text = body.decode(charset).removeprefix("\ufeff")
        text.encode()  # Some codecs let half a character through.
        if kind == "application/x-www-form-urlencoded":  # Which is what `curl -d` calls anything.
            if text.lstrip().startswith(("{", "[")):
                with suppress(ValueError):
                    return read_json(text)
            elif "=" in text:
                return _as_map(parse_qsl(text, keep_blank_values=True, encoding=charset, errors="strict"))
        return text
    except (UnicodeError, LookupError):
        raise ValueError("Its body is not text in UTF-8, or in the charset that its Content-Type names.") from None


def read_json(text: str | bytes) -> Any:
    try:
        value = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        # A sender that shortens a text can cut an emoji in half, and no page or variable could hold that half.
        value = json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Its body is not valid JSON: {error}.") from None
    level = [value]
    for _ in range(_MOST_LEVELS + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return value
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"Its JSON is nested more than {_MOST_LEVELS} levels deep.")


def _parts(body: bytes, content_type: str, charset: str) -> list[tuple[str, str]]:
    """An attached file counts as a field that holds its text."""
    headers = {"CONTENT_TYPE": content_type, "CONTENT_LENGTH": len(body)}
    try:
        fields, files = MultiPartParser(headers, BytesIO(body), [_InMemory()], charset).parse()
    except (MultiPartParserError, SuspiciousOperation) as error:
        raise ValueError(f"Its form cannot be read: {error}") from None
    texts = [(name, text) for name, each in fields.lists() for text in each]
    texts += [(name, file.read().decode(charset)) for name, each in files.lists() for file in each]
    if not texts:
        raise ValueError("Its form has no field with the boundary that its Content-Type names.")
    return texts


class _InMemory(MemoryFileUploadHandler):
    def handle_raw_input(self, *_: Any, **__: Any) -> None:
        self.activated = True  # Under a project's lower limit, the file would be left out without a word.


def _as_map(fields: Iterable[tuple[str, str]]) -> dict[str, Any]:
    by_name = defaultdict(list)
    for name, text in fields:
        by_name[name].append(text)
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in by_name.items()}
