"""The CLI's way to the API: over HTTP when SCHEDAPP_URL is set, otherwise in this process."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from schedapp.cli.failure import Failure
from schedapp.cli.local import local_actor, open_installation
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation, Problem

if TYPE_CHECKING:
    import httpx

_BAD_INPUT = {400: InvalidInput, 404: InvalidInput, 409: Conflict, 422: InvalidInput, 428: NeedsConfirmation}
_PAGE = 1000
_JSON = {"Content-Type": "application/json"}


def is_remote() -> bool:
    return bool(os.environ.get("SCHEDAPP_URL"))


def call(method: str, path: str, body: Any = None, **query: Any) -> Any:
    """The reply's JSON. `path` is under /api/v1/, and query values of None are left out."""
    content = None if body is None else json.dumps(body)
    with _reaching():
        wanted = {key: value for key, value in query.items() if value is not None}
        response = connect().request(method, path, content=content, params=wanted, headers=_JSON)
    return read_reply(response)


def download(path: str) -> Iterator[bytes]:
    with _reaching(), connect().stream("GET", path) as response:
        if not response.is_success:
            response.read()
            read_reply(response)
        yield from response.iter_bytes()


@contextmanager
def _reaching() -> Iterator[None]:
    import httpx

    try:
        yield
    except UnicodeEncodeError as error:
        raise InvalidInput(f"An argument or SCHEDAPP_TOKEN holds a character that cannot be sent: {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Failure(f"Cannot reach {os.environ.get('SCHEDAPP_URL', 'the API')}: {error}") from None


def call_all(path: str, limit: int | None = None, **query: Any) -> list[Any]:
    """The items of a paged list: all of them, or the first `limit`."""
    items: list[Any] = []
    after = None
    while True:
        page = call("GET", path, limit=min(limit - len(items), _PAGE) if limit else _PAGE, after=after, **query)
        items += page["items"]
        if not (after := page["next"]) or len(items) == limit:
            return items


def segment(name: object) -> str:
    """A user's text as one part of a path."""
    text = str(name)
    if "/" in text or not text.strip(".") or not text.isprintable():
        raise InvalidInput(f"{text!r} is not a name")
    return quote(text, safe="")


def read_reply(response: "httpx.Response") -> Any:
    if response.status_code == 204:
        return None
    if "json" not in response.headers.get("Content-Type", ""):
        raise Failure(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
    reply = response.json()
    if response.is_success:
        return reply
    if response.status_code == 401:
        raise Failure("The server refused the token. Set SCHEDAPP_TOKEN to one from: schedapp tokens create USER")
    if response.status_code not in _BAD_INPUT:
        raise Failure(reply["detail"])
    problems = [Problem(p["message"], tuple(p["path"]), p["file"], p["line"]) for p in reply.get("problems", [])]
    raise _BAD_INPUT[response.status_code](problems or reply["detail"])


@cache
def connect() -> "httpx.Client":
    import httpx

    if is_remote():
        headers = {"User-Agent": "schedapp-cli"}
        if token := os.environ.get("SCHEDAPP_TOKEN", "").strip():
            headers["Authorization"] = f"Bearer {token}"
        return httpx.Client(base_url=f"{os.environ['SCHEDAPP_URL'].rstrip('/')}/api/v1/", headers=headers, timeout=600)
    open_installation()
    from django.core.handlers.wsgi import WSGIHandler

    from schedapp.api.access import LOCAL_ACTOR

    handler, actor = WSGIHandler(), local_actor()

    def as_local_actor(environ: Any, start_response: Any) -> Any:
        return handler(environ | {LOCAL_ACTOR: actor}, start_response)

    return httpx.Client(base_url="https://localhost/api/v1/", transport=httpx.WSGITransport(as_local_actor))
