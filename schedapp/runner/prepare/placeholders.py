"""Fills `${NAME}` in a request or a command with the quoting that its place needs, so that a value stays a value."""

import html
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

from schedapp.runner.task import CannotStart
from schedapp.spec.actions import HttpSpec

_PLACEHOLDER = re.compile(r"\$(\$?)\{(\w+)\}")
_TEXT = "text/plain; charset=utf-8"
_in_address = partial(quote, safe="")


def _in_json(value: str) -> str:
    return json.dumps(value)[1:-1]


_BY_CONTENT_TYPE: dict[str, Callable[[str], str]] = {"json": _in_json, "urlencoded": _in_address, "xml": html.escape}


def filled(variables: dict[str, str], text: str, escape: Callable[[str], str] = str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[2] not in variables:
            raise CannotStart(f"Nothing sets the variable in {found[0]}. To send it as it is, write ${found[0]}.")
        return escape(variables[found[2]])

    return _PLACEHOLDER.sub(value, text)


def http_arguments(http: HttpSpec, variables: dict[str, str]) -> dict[str, Any]:
    fill = partial(filled, variables)
    url = fill(http.url, _in_address)
    if _dot_segments(url) != _dot_segments(http.url):
        raise CannotStart("A variable in its url is . or .., which would lead to another path.")
    # A secret that was set from a file often ends with a line break.
    headers = {name.title(): fill(value).strip() for name, value in http.headers.items()}
    for name, value in headers.items():
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise CannotStart(f"A variable in its {name} header holds a line break or another control character.")
    body = http.body if http.json_body is None else json.dumps(http.json_body)
    if body is not None:
        kind = headers.setdefault("Content-Type", _TEXT if http.json_body is None else "application/json")
        escape = next((escape for word, escape in _BY_CONTENT_TYPE.items() if word in kind.lower()), str)
        body = fill(body, escape if http.json_body is None else _in_json)
    return {
        "url": url,
        "method": http.method or ("GET" if body is None else "POST"),
        "headers": headers,
        "body": None if body is None else body.encode(),
        "expected": http.expect_status,
    }


def _dot_segments(url: str) -> int:
    return sum(segment in (".", "..") for segment in urlsplit(url).path.split("/"))
