"""Calls the API of a server."""

import os
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache

import httpx

from schedapp.api import MAX_REQUEST_BYTES
from schedapp.client.replies import CallFailed, ServerAway
from schedapp.spec.problems import InvalidInput

_TIMEOUT = httpx.Timeout(600, connect=10)


class Server:
    def __init__(self, url: str, token: str, agent: str, names: tuple[str, str] = ("url", "token")) -> None:
        """`names` are what the user calls the address and the token, for messages."""
        self._url, token = url.strip().rstrip("/").removesuffix("/api/v1"), token.strip()
        url_name, self._token_name = names
        if not self._url.lower().startswith(("http://", "https://")):
            raise InvalidInput("write a full address, such as https://schedapp.example.com", url_name)
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("this is not a token; make one with: schedapp tokens create USER", self._token_name)
        self._headers = {"User-Agent": agent, "Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {token}"} if token else {}

    def exchange(self, method: str, address: str, content: str, headers: dict[str, str]) -> tuple[int, Iterator[bytes]]:
        """Return the status, and the content as it arrives. `address` is under /api/v1/."""
        if len(content) > MAX_REQUEST_BYTES:
            raise InvalidInput(
                "This is over the 64 MB that a server takes. Run it on the server, without SCHEDAPP_URL."
            )
        with self._reaching():
            url = f"{self._url}/api/v1/{address}"
            client = _tls_client() if url.lower().startswith("https:") else _client()
            request = client.build_request(method, url, content=content, headers=self._headers | headers)
            response = client.send(request, stream=True)
        status, kind = response.status_code, response.headers.get("Content-Type", "")
        if status != 204 and "json" not in kind and (not response.is_success or "html" in kind):
            response.close()
            moved = f", to {response.headers['Location']}" if response.has_redirect_location else ""
            failure = ServerAway if status in (502, 503, 504) else CallFailed
            raise failure(f"{self._url} answered {status} {response.reason_phrase}{moved}, which is not the API.")
        if status == 401:
            response.close()
            advice = f"Set {self._token_name} to one from: schedapp tokens create USER"
            raise CallFailed(f"The server refused the token. {advice}")

        def body() -> Iterator[bytes]:
            with self._reaching(), closing(response):
                yield from response.iter_bytes()

        return status, body()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise ServerAway(f"Cannot reach {self._url}: {error}") from None


@cache
def _tls_client() -> httpx.Client:
    return httpx.Client(timeout=_TIMEOUT)


@cache
def _client() -> httpx.Client:
    """For plain HTTP. It trusts no certificate, since loading them is a tenth of a command's time."""
    return httpx.Client(timeout=_TIMEOUT, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


for _cached in (_tls_client, _client):
    os.register_at_fork(after_in_child=_cached.cache_clear)  # Or a web server's workers would share connections.
