"""The CLI's way to the API: over HTTP when SCHEDAPP_URL is set, otherwise on the local database."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from schedapp.cli.local import open_existing, open_for_dry_run, open_installation
from schedapp.client.replies import accepted, key_header, read_json
from schedapp.client.replies import segment as segment
from schedapp.spec.problems import InvalidInput, NotFound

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
    """Return the reply's JSON. `path` is under /api/v1/, and query values of None are left out.

    `key` is no query value, but the request's `Idempotency-Key`.
    """
    return read_json(send(method, path, body, **query))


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


def send(method: str, path: str, body: Any = None, key: str | None = None, **query: Any) -> Iterator[bytes]:
    """Return the reply's content as it arrives, or raise its refusal."""
    if is_remote():
        _import_without("httpx", "httpx._main")  # Its own command line, with click, rich and pygments.
        from schedapp.client.http import Server

        names = "SCHEDAPP_URL", "SCHEDAPP_TOKEN"
        exchange = Server(os.environ[names[0]], os.environ.get(names[1], ""), "schedapp-cli", names).exchange
    else:
        exchange = _exchange_locally

    wanted = urlencode({name: value for name, value in query.items() if value is not None}, True, errors="replace")
    content = "" if body is None else json.dumps(body)
    try:
        return accepted(*exchange(method, f"{path}?{wanted}".removesuffix("?"), content, key_header(key)))
    except NotFound as error:
        raise InvalidInput(str(error)) from None


def _exchange_locally(method: str, address: str, content: str, headers: dict[str, str]) -> tuple[int, Iterator[bytes]]:
    from schedapp.cli.client import running_server

    if reply := running_server.exchange(method, address, content, headers):
        return reply
    open_existing()
    _import_without("ninja", "django.test.signals", "django.core.signals")  # All of Django's test tools.
    from schedapp.cli.client import in_process

    return in_process.exchange(method, address, content, headers)


def _import_without(library: str, unused: str, stand_in: str | None = None) -> None:
    """Import a library, but not a large module that it would bring. If it does need that, its next import gets it."""
    if library not in sys.modules and unused not in sys.modules:
        sys.modules[unused] = stand_in and import_module(stand_in)  # type: ignore[assignment]
        with suppress(ImportError):
            import_module(library)
        del sys.modules[unused]
