"""A connector for a team's own Celery tasks, which run on that team's own workers."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from schedapp.sdk.broker_safety import time_limits, verified_tls
from schedapp.sdk.connectors.base import AsyncConnector, ConnectorFailed, Phase, Resource, ResourceMeta
from schedapp.sdk.task import TaskTemplate
from schedapp.timetable.durations import parse_duration

_SOCKET_SECONDS = 20
_SENT_WITH = ("queue", "exchange", "routing_key", "priority", "headers")
_DURATIONS = ("countdown", "expires", "time_limit", "soft_time_limit")


@dataclass
class CeleryCall(ResourceMeta):
    id: str
    config: dict[str, Any]


class CeleryConnector(AsyncConnector):
    name = "Celery task"
    task_type_name = "celery"
    metadata_type = CeleryCall

    async def create(
        self, task_template: TaskTemplate, output_prefix: str, inputs: dict[str, Any] | None = None, **kwargs: Any
    ) -> CeleryCall:
        config = dict(task_template.custom)
        if config.get("follow") and not (kwargs.get("backend") or config.get("backend")):
            raise ConnectorFailed("To follow a task's result, give its result backend in config or in secrets.")
        values, named = config.pop("args", []), {**config.pop("kwargs", {}), **(inputs or {})}
        options = {key: config.pop(key) for key in _SENT_WITH if key in config}
        options |= {key: parse_duration(config[key]) for key in _DURATIONS if config.get(key) is not None}
        # Sent without the backend, which would subscribe this process to a result that it may not be there to read.
        app = _app(_broker(config, kwargs), None)
        sent = await asyncio.to_thread(_send, app, config["task"], values, named, options)
        print(f"Sent {config['task']} as {sent.id}.")
        return CeleryCall(sent.id, config)

    async def get(self, resource_meta: CeleryCall, **kwargs: Any) -> Resource:
        config = resource_meta.config
        if not config.get("follow"):
            return Resource(Phase.SUCCEEDED, outputs={"result": resource_meta.id})
        app = _app(_broker(config, kwargs), kwargs.get("backend") or config["backend"])
        found = await asyncio.to_thread(app.backend.get_task_meta, resource_meta.id, cache=False)
        state, result = found["status"], found.get("result")
        if state == "SUCCESS":
            return Resource(Phase.SUCCEEDED, outputs={"result": result})
        if state == "FAILURE":
            print(found.get("traceback") or "", end="")
            return Resource(Phase.FAILED, f"{type(result).__name__}: {result}")
        if state == "REVOKED":
            return Resource(Phase.ABORTED, f"Celery revoked it ({result}).")
        return Resource(Phase.RUNNING, f"The Celery task {resource_meta.id} is {state}.")

    async def delete(self, resource_meta: CeleryCall, **kwargs: Any) -> None:
        config = resource_meta.config
        app = _app(_broker(config, kwargs), None)
        await asyncio.to_thread(app.control.revoke, resource_meta.id, terminate=bool(config.get("terminate")))


def _send(app: Any, task: str, values: list[Any], named: dict[str, Any], options: dict[str, Any]) -> Any:
    try:
        return app.send_task(task, values, named, **options)
    except Exception as error:  # Its class depends on how far the message got.
        if "inequivalent arg" not in str(error):
            raise
    # RabbitMQ has the queue already, with the team's own settings, such as priorities.
    return app.send_task(task, values, named, declare=[], **options)


def _broker(config: dict[str, Any], secrets: dict[str, str]) -> str:
    """Return the broker's address. Celery's default would be a broker on this machine that nobody named."""
    if not (broker := secrets.get("broker") or config.get("broker")):
        raise ConnectorFailed("Give the Celery broker's address in config or in secrets.")
    return str(broker).strip()


@lru_cache(maxsize=8)
def _app(broker: str, backend: str | None) -> Any:
    from celery import Celery

    app = Celery(broker=broker, backend=backend and backend.strip(), set_as_current=False, fixups=[])
    limits = time_limits(_SOCKET_SECONDS)
    app.conf.update(
        broker_write_url=broker,  # Celery would put a CELERY_BROKER_URL in the environment above `broker`.
        # With confirmation, "sent" means that RabbitMQ has the message.
        broker_transport_options={**limits, "confirm_publish": True, "max_retries": 2, "interval_start": 0.2},
        broker_use_ssl=verified_tls(broker),
        redis_socket_timeout=_SOCKET_SECONDS,
        redis_socket_connect_timeout=_SOCKET_SECONDS,
        result_backend_thread_safe=True,
    )
    return app
