"""The CLI's way to the API: over HTTP when SCHEDAPP_URL is set, otherwise in this process."""

import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from schedapp.cli.failure import Failure
from schedapp.cli.local import open_existing, open_for_dry_run, open_installation
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation, Problem

_BAD_INPUT = {400: InvalidInput, 404: InvalidInput, 409: Conflict, 422: InvalidInput, 428: NeedsConfirmation}
_PAGE = 1000


def is_remote() -> bool:
    return bool(os.environ.get("SCHEDAPP_URL"))


def create_if_missing(dry_run: bool = False) -> None:
    """Make the local installation if there is none. Only commands that can be a user's first call this."""
    if is_remote():
        return
    if dry_run:
        open_for_dry_run()
    else:
        open_installation()


def call(method: str, path: str, body: Any = None, **query: Any) -> Any:
    """Return the reply's JSON. `path` is under /api/v1/, and query values of None are left out."""
    return _read_json(send(method, path, body, **query))


def call_all(path: str, limit: int | None = None, **query: Any) -> list[Any]:
    """Return the items of a paged list: all of them, or the first `limit`."""
    return list(call_pages("GET", path, None, limit, **query)["items"])


def call_pages(method: str, path: str, body: Any, limit: int | None, **query: Any) -> Any:
    """Return the last page's reply, with the `items` of every page up to it."""
    items: list[Any] = []
    after = None
    while True:
        page = call(method, path, body, limit=min(limit - len(items), _PAGE) if limit else _PAGE, after=after, **query)
        items += page["items"]
        if not (after := page["next"]) or len(items) == limit:
            return page | {"items": items}


def segment(name: object) -> str:
    """Quote a user's text as one part of a path."""
    text = str(name)
    if "/" in text or not text.strip(".") or not text.isprintable():
        raise InvalidInput(f"{text!r} is not a name")
    return quote(text, safe="")


def send(method: str, path: str, body: Any = None, **query: Any) -> Iterator[bytes]:
    """Return the reply's content as it arrives, or raise its refusal."""
    if is_remote():
        from schedapp.cli.client.remote import exchange
    else:
        open_existing()
        from schedapp.cli.client.in_process import exchange

    wanted = urlencode({key: value for key, value in query.items() if value is not None}, True, errors="replace")
    status, content = exchange(method, f"{path}?{wanted}".removesuffix("?"), "" if body is None else json.dumps(body))
    if status < 300:
        return content
    if status == 401:
        raise Failure("The server refused the token. Set SCHEDAPP_TOKEN to one from: schedapp tokens create USER")
    reply = _read_json(content)
    if not isinstance(reply, dict) or "problems" not in reply:
        raise Failure(f"The server answered {status}: {reply}")
    if status not in _BAD_INPUT:
        raise Failure(reply["detail"])
    raise _BAD_INPUT[status]([Problem(p["message"], tuple(p["path"]), p["file"], p["line"]) for p in reply["problems"]])


def _read_json(content: Iterator[bytes]) -> Any:
    try:
        return json.loads(b"".join(content) or "null")
    except ValueError:
        raise Failure("The reply is not JSON. Is SCHEDAPP_URL the address of schedapp?") from None
