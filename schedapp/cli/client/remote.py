"""Calls the API at SCHEDAPP_URL."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import cache

import httpx

from schedapp.api import MAX_REQUEST_BYTES
from schedapp.cli.failure import Failure, failing_as
from schedapp.spec.problems import InvalidInput

_TIMEOUT = httpx.Timeout(600, connect=10)
_UNREACHABLE = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)


def exchange(method: str, address: str, content: str) -> tuple[int, Iterator[bytes]]:
    url, token = os.environ["SCHEDAPP_URL"].strip(), os.environ.get("SCHEDAPP_TOKEN", "").strip()
    url = url.rstrip("/").removesuffix("/api/v1")
    if not url.lower().startswith(("http://", "https://")):
        raise InvalidInput("write a full address, such as https://schedapp.example.com", "SCHEDAPP_URL")
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("this is not a token; make one with: schedapp tokens create USER", "SCHEDAPP_TOKEN")
    if len(content) > MAX_REQUEST_BYTES:
        raise InvalidInput("This is over the 64 MB that a server takes. Run it on the server, without SCHEDAPP_URL.")
    headers = {"User-Agent": "schedapp-cli", "Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    with failing_as(f"Cannot reach {url}:", *_UNREACHABLE):
        request = _client().build_request(method, f"{url}/api/v1/{address}", content=content, headers=headers)
        response = _client().send(request, stream=True)
    kind = response.headers.get("Content-Type", "")
    if response.status_code != 204 and "json" not in kind and (not response.is_success or "html" in kind):
        response.close()
        moved = f", to {response.headers['Location']}" if response.has_redirect_location else ""
        raise Failure(f"{url} answered {response.status_code} {response.reason_phrase}{moved}, which is not the API.")

    def body() -> Iterator[bytes]:
        with failing_as(f"Cannot reach {url}:", *_UNREACHABLE), closing(response):
            yield from response.iter_bytes()

    return response.status_code, body()


@cache
def _client() -> httpx.Client:
    return httpx.Client(timeout=_TIMEOUT)
