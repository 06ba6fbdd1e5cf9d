"""An HTTP step. It runs in the step's process, so it uses only the standard library."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import lru_cache
from http.client import HTTPException, IncompleteRead
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, OpenerDirector, Request, build_opener

from schedapp.runner.reasons import shorten
from schedapp.runner.values import MAX_OUTPUT_BYTES, encode

_LOGGED_CHARACTERS = 10_000


class Answer(NamedTuple):
    status: int
    reason: str
    location: str | None
    content: bytes  # Cut off one byte past the limit of an output.
    charset: str

    def text(self) -> str:
        try:
            return self.content.decode(self.charset, errors="replace")
        except (LookupError, ValueError):  # Python does not know the charset.
            return self.content.decode(errors="replace")

    def value(self) -> Any:
        """Return the body: as JSON if it is that, else as text."""
        for body in (self.content, self.text()):  # JSON is nearly always Unicode, whatever its header says.
            with suppress(ValueError, RecursionError):
                return json.loads(body)
        return self.text()


class _Redirects(HTTPRedirectHandler):
    def __init__(self, expected: tuple[int, ...]) -> None:
        self.expected = expected

    def redirect_request(self, request: Any, file: Any, code: int, message: str, headers: Any, url: str) -> Any:
        # Following would turn a POST into a GET, and report success for work that was never asked for.
        changes_method = request.get_method() not in ("GET", "HEAD") and code != 303
        if code in self.expected or changes_method or urlsplit(url).scheme not in ("http", "https"):
            return None
        following = super().redirect_request(request, file, code, message, headers, url)
        if following:
            following.remove_header("Proxy-authorization")  # It is added again if this address needs the proxy.
        if following and urlsplit(url)[:2] == urlsplit(request.full_url)[:2]:  # Its `host` may be the proxy's.
            following.unredirected_hdrs = {  # Other hosts get none of the step's headers.
                name: value for name, value in request.unredirected_hdrs.items() if not name.startswith("Content-")
            }
        return following


@lru_cache(maxsize=16)
def _opener(expected: tuple[int, ...]) -> OpenerDirector:
    return build_opener(_Redirects(expected))


def exchange(
    url: str, method: str, headers: dict[str, str], body: bytes | None, expected: tuple[int, ...], timeout: float | None
) -> Answer:
    if not (host := urlsplit(url).netloc).isascii():
        url = url.replace(host, host.encode("idna").decode(), 1)
    request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), body, method=method)
    for name, value in {"User-Agent": "schedapp", **headers}.items():
        request.add_unredirected_header(name, value.encode().decode("latin-1"))
    try:
        response = _opener(expected).open(request, timeout=timeout)
    except HTTPError as error:
        response = error
    with response:
        content = response.read(MAX_OUTPUT_BYTES + 1)
        if len(content) <= MAX_OUTPUT_BYTES and getattr(response, "length", None):
            raise IncompleteRead(content, response.length)
        charset = response.headers.get_content_charset("utf-8")
        return Answer(response.code, response.reason, response.headers.get("Location"), content, charset)


def send(url: str, method: str, headers: dict[str, str], body: bytes | None, expected: list[int]) -> dict[str, Any]:
    summary = f"{method} {url.partition('?')[0]}"
    print(summary)
    try:
        answer = exchange(url, method, headers, body, tuple(expected), None)
    except IncompleteRead:
        return {"error": f"{summary} failed: the connection closed before the whole answer had come."}
    except (OSError, HTTPException, ValueError) as error:
        return {"error": f"{summary} failed: {getattr(error, 'reason', error)}"}
    print(answer.status, answer.reason)
    print(shorten(answer.text(), _LOGGED_CHARACTERS))
    if answer.status not in (expected or range(200, 300)):
        moved = f" It points to {answer.location}" if answer.location and 300 <= answer.status < 400 else ""
        return {"error": f"{summary} answered {answer.status} {answer.reason}.{moved}"}
    output = encode(answer.value()) if len(answer.content) <= MAX_OUTPUT_BYTES else None
    if output is None:
        print("The body is over 1 MB, so it is not kept as the step's output.")
    return {"output": output if answer.content else None}
