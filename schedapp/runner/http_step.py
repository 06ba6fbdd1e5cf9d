"""An HTTP step. It runs in the warm child, so it uses only the standard library."""

from __future__ import annotations

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

_MAX_BODY_BYTES = 1_000_000
_LOGGED_BYTES = 10_000


class _Redirects(HTTPRedirectHandler):
    def __init__(self, expected: list[int]) -> None:
        self.expected = expected

    def redirect_request(self, request: Any, file: Any, code: int, message: str, headers: Any, url: str) -> Any:
        # Following would turn a POST into a GET, and report success for work that was never asked for.
        if code in self.expected or (request.get_method() not in ("GET", "HEAD") and code != 303):
            return None
        following = super().redirect_request(request, file, code, message, headers, url)
        if following and (following.type, following.host) == (request.type, request.host):
            following.unredirected_hdrs = dict(request.unredirected_hdrs)  # Other hosts get none of the step's headers.
        return following


def send(url: str, method: str, headers: dict[str, str], body: bytes | None, expected: list[int]) -> dict[str, Any]:
    request = Request(url, body, method=method)
    for name, value in {"User-Agent": "schedapp", **headers}.items():
        request.add_unredirected_header(name, value)
    place = f"{method} {url.partition('?')[0]}"
    print(place)
    try:
        try:
            response = build_opener(_Redirects(expected)).open(request)
        except HTTPError as error:
            response = error
        with response:
            content = response.read(_MAX_BODY_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        return {"error": f"{place} failed: {getattr(error, 'reason', error)}"}
    print(response.status, response.reason)
    print(content[:_LOGGED_BYTES].decode(errors="replace"))
    if response.status not in (expected or range(200, 300)):
        return {"error": f"{place} answered {response.status} {response.reason}."}
    return {"output": _output(content)}


def _output(content: bytes) -> str | None:
    """The body: as JSON if it is that, else as text."""
    try:
        output = json.dumps(json.loads(content), allow_nan=False)
    except (ValueError, RecursionError):
        output = json.dumps(content.decode(errors="replace"))
    if len(output) > _MAX_BODY_BYTES:
        print("The body is over 1 MB, so it is not kept as the step's output.")
        return None
    return output if content else None
