"""What `Client(url, token)` does."""

import json
from datetime import datetime
from typing import Any

from schedapp.client.http import Server
from schedapp.client.interface import RequestedRun
from schedapp.client.replies import accepted, key_header, read_json, segment
from schedapp.spec.problems import NotFound


class OnServer:
    def __init__(self, url: str, token: str) -> None:
        self._server = Server(url, token, "schedapp-python")

    def set_trigger(self, job: str, name: str, definition: dict[str, Any], confirmed: bool) -> None:
        self._call("PUT", job, f"triggers/{segment(name)}?confirmed={json.dumps(confirmed)}", definition)

    def delete_trigger(self, job: str, name: str) -> None:
        try:
            self._call("DELETE", job, f"triggers/{segment(name)}")
        except NotFound:
            self._call("GET", job, "revisions?limit=1")  # This raises if it is the job that is missing.

    def run(self, job: str, inputs: Any, at: str | None, key: str | None) -> RequestedRun:
        run = self._call("POST", job, "runs", {"inputs": inputs, "at": at}, key)
        return RequestedRun(run["id"], run["state"], datetime.fromisoformat(run["scheduled_for"]))

    def _call(self, method: str, job: str, path: str, body: Any = None, key: str | None = None) -> Any:
        content = "" if body is None else json.dumps(body)
        reply = self._server.exchange(method, f"jobs/{segment(job)}/{path}", content, key_header(key))
        return read_json(accepted(*reply))
