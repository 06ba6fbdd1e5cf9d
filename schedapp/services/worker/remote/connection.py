"""Makes a token worker's requests, and puts whatever goes wrong with one into words."""

import json
import time
from typing import Any

import httpx

from schedapp.release import release
from schedapp.services.worker.remote.protocol import PATH, PROTOCOL, PROTOCOL_HEADER, VERSION_HEADER
from schedapp.services.worker.transport import Dismissed, Unreachable

_TIMEOUT_SECONDS = 15
_REST_SECONDS = 5  # After a refusal, so that a fleet that is refused does not swamp its server.
_TEMPORARY_STATUSES = (408, 409, 429, 500, 502, 503, 504)


class Refused(Unreachable):
    """Somebody has to change something. A worker that is starting exits, and one that is running keeps trying."""


class TooLarge(Refused):
    """A proxy would not pass the request on."""


class NotThere(Exception):
    """The server has no such thing."""


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.server_version, self.timeout = url, "unknown", _TIMEOUT_SECONDS
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": "schedapp-worker",
            PROTOCOL_HEADER: str(PROTOCOL),
            VERSION_HEADER: release(),
        }
        self._client = httpx.Client(base_url=f"{url}/{PATH}", headers=headers)
        self._refusal, self._rest_until = "", 0.0

    @property
    def versions(self) -> str:
        return f"The worker is schedapp {release()}, and the server is {self.server_version}."

    def call(
        self, method: str, path: str, query: dict[str, str] | None = None, body: Any = None, held_for: float = 0
    ) -> httpx.Response:
        if time.monotonic() < self._rest_until:
            raise Refused(self._refusal)
        timeout = httpx.Timeout(self.timeout + held_for, connect=min(self.timeout, 5))
        try:
            content = None if body is None else json.dumps(body)
            response = self._client.request(method, path, params=query, content=content, timeout=timeout)
        except httpx.HTTPError as error:
            why = str(error) or "it did not answer in time"
            raise Unreachable(f"The worker cannot reach {self.url}, and will keep trying: {why}") from None
        is_ours = PROTOCOL_HEADER in response.headers
        if is_ours:
            self.server_version = response.headers.get(VERSION_HEADER, "unknown")
            if response.is_success:
                return response
        raise self._own_refusal(response) if is_ours else self._foreign_answer(response)

    def _own_refusal(self, response: httpx.Response) -> Exception:
        status, refusal = response.status_code, response.json()
        if refusal.get("revoked"):
            return Dismissed(refusal["detail"])
        if status == 404:
            return NotThere(refusal["detail"])
        if status in (422, 500):  # The loop then sends its results one by one.
            return RuntimeError(refusal["detail"])
        if status in _TEMPORARY_STATUSES:
            return Unreachable(f"The server is not ready, and the worker will keep trying: {refusal['detail']}")
        return self._refused(refusal["detail"])

    def _foreign_answer(self, response: httpx.Response) -> Exception:
        """Explain an answer that did not come from the worker's API, as one from a proxy."""
        answer = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        if response.status_code in _TEMPORARY_STATUSES:
            return Unreachable(f"{answer}. The worker will keep trying.")
        if response.has_redirect_location:
            return self._refused(f"{answer}, to {response.headers['Location']}. Check SCHEDAPP_URL.")
        if response.status_code == 413:
            return TooLarge(f"{answer}. Let the proxy in front of the server take requests of 64 MB.")
        if response.status_code == 400:
            return self._refused(f"{answer}. The server may not know itself by this name; use its public address.")
        return self._refused(
            f"{answer}, which is not schedapp's answer to a worker. Check SCHEDAPP_URL, "
            f"and that the server is no older than this worker, which is schedapp {release()}."
        )

    def _refused(self, message: str) -> Refused:
        self._refusal, self._rest_until = message, time.monotonic() + _REST_SECONDS
        return Refused(message)
