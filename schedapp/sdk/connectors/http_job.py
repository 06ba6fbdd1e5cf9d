"""A connector for job APIs that take a POST, answer with an id, and can then be polled."""

from __future__ import annotations

import asyncio
import hashlib
import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from schedapp.runner.http_step import exchange
from schedapp.runner.reasons import shorten
from schedapp.runner.values import plain
from schedapp.sdk.connectors.base import AsyncConnector, ConnectorFailed, Phase, Resource, ResourceMeta, TaskLog
from schedapp.sdk.task import TaskTemplate

_PHASES = {
    Phase.SUCCEEDED: ["succeeded", "success", "successful", "completed", "complete", "finished", "done"],
    Phase.FAILED: ["failed", "failure", "error", "errored", "timeout", "timed_out"],
    Phase.ABORTED: ["aborted", "cancelled", "canceled", "killed", "terminated"],
}
_REQUEST_SECONDS = 30
_GONE = (404, 410)


@dataclass
class HttpJob(ResourceMeta):
    id: str
    config: dict[str, Any]

    def address(self, key: str) -> str:
        parts = urlsplit(self.config["url"])
        beneath = parts._replace(path=parts.path.rstrip("/") + "/{id}", query="").geturl()
        template = self.config.get(key) or self.config.get("status_url") or beneath
        return str(template.replace("{id}", quote(self.id, safe="")))


class HttpJobConnector(AsyncConnector):
    name = "HTTP job"
    task_type_name = "http_job"
    metadata_type = HttpJob

    async def create(
        self, task_template: TaskTemplate, output_prefix: str, inputs: dict[str, Any] | None = None, **kwargs: Any
    ) -> HttpJob:
        config = dict(task_template.custom)
        body = json.dumps(plain({**config.pop("json", {}), **(inputs or {})})).encode()
        key = hashlib.sha256(output_prefix.encode()).hexdigest()[:32]
        headers = {"Content-Type": "application/json", "Idempotency-Key": key, **_headers(config, kwargs)}
        _, answer = await _ask("POST", config["url"], headers, body)
        found = _field(answer, field := config.get("id_field", "id"))
        if not isinstance(found, (str, int)) or found in ("", ".", ".."):
            raise ConnectorFailed(f"The answer has no id in {field!r}; set id_field. It was: {_excerpt(answer)}")
        print(f"Created the remote job {found}.")
        return HttpJob(str(found), config)

    async def get(self, resource_meta: HttpJob, **kwargs: Any) -> Resource:
        config, url = resource_meta.config, resource_meta.address("status_url")
        status, answer = await _ask("GET", url, _headers(config, kwargs), allowed=_GONE)
        if status in _GONE:
            return Resource(Phase.FAILED, f"the service does not know the job {resource_meta.id} ({status}).")
        state = _field(answer, field := config.get("status_field", "status"))
        if state is None:
            raise ConnectorFailed(f"The answer has no {field!r}; set status_field. It was: {_excerpt(answer)}")
        # The states that the step lists come first, and replace the usual words for their phase.
        meanings = [(phase, config[phase.value]) for phase in _PHASES if config.get(phase.value)]
        meanings += [(phase, words) for phase, words in _PHASES.items() if not config.get(phase.value)]
        phase = next((phase for phase, words in meanings if _is_among(state, words)), Phase.RUNNING)
        message = _field(answer, config.get("message_field", "message"))
        link = _field(answer, config.get("link_field", "log_url"))
        return Resource(
            phase,
            str(message) if message else None if phase.is_terminal else f"The remote job's {field} is {state}.",
            [TaskLog("Remote log", urljoin(url, link))] if link and isinstance(link, str) else None,
            {"result": _field(answer, config["output_field"]) if config.get("output_field") else answer},
        )

    async def delete(self, resource_meta: HttpJob, **kwargs: Any) -> None:
        method, url = resource_meta.config.get("cancel_method", "DELETE"), resource_meta.address("cancel_url")
        await _ask(method, url, _headers(resource_meta.config, kwargs), allowed=(*_GONE, 409))  # 409: it has ended.


def _headers(config: dict[str, Any], secrets: dict[str, str]) -> dict[str, str]:
    headers = {"Accept": "application/json"}
    if token := secrets.get("token", "").strip():
        name = config.get("token_header")
        headers[name or "Authorization"] = token if name else f"Bearer {token}"
    return headers


async def _ask(
    method: str, url: str, headers: dict[str, str], body: bytes | None = None, allowed: tuple[int, ...] = ()
) -> tuple[int, Any]:
    answer = await asyncio.to_thread(exchange, url, method, headers, body, (), _REQUEST_SECONDS)
    if not 200 <= answer.status < 300 and answer.status not in allowed:
        raise ConnectorFailed(f"{method} {url.partition('?')[0]} answered {answer.status}: {_excerpt(answer.value())}")
    return answer.status, answer.value()


def _excerpt(answer: Any) -> str:
    return shorten(str(answer), 200)


def _is_among(state: Any, words: Any) -> bool:
    return str(state).lower() in [str(word).lower() for word in (words if isinstance(words, list) else [words])]


def _field(answer: Any, path: str) -> Any:
    for key in path.split("."):
        answer = answer.get(key) if isinstance(answer, dict) else None
    return answer
