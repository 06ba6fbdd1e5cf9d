"""Sends a task, and notes what following it will need."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import uuid4

from celery.result import EagerResult
from celery.signals import before_task_publish

from schedapp.sdk.connectors.base import ConnectorFailed, ResourceMeta
from schedapp.sdk.connectors.celery_task.apps import Apps
from schedapp.timetable.durations import parse_duration

_SENT_WITH = ("queue", "exchange", "routing_key", "priority", "headers")
_DURATIONS = ("countdown", "expires", "time_limit", "soft_time_limit")
_publishing: dict[str, CeleryCall] = {}


@dataclass
class CeleryCall(ResourceMeta):
    id: str
    config: dict[str, Any]  # Its `follow` says whether a result backend is asked.
    queue: str = ""  # Empty if an exchange decides.
    due_at: float = 0
    expires_at: float = 0
    expects_reports: bool = False
    latest: dict[str, Any] = field(default_factory=dict)  # The report that says how far it has got.
    reports_read: int = 0
    unseen_since: float = 0  # Since when neither its queue nor a worker has had it.


def keywords_of(apps: Apps, name: str) -> list[str] | None:
    """Return the names of a task's parameters, and `**` if it takes any keyword; or None if they cannot be known."""
    if not apps.is_projects or (task := apps.sender.tasks.get(name)) is None:
        return None
    parameters = inspect.signature(task.run).parameters.values()
    return ["**" if each.kind is each.VAR_KEYWORD else each.name for each in parameters]


def send(apps: Apps, config: dict[str, Any], inputs: dict[str, Any], reporting_id: str | None = None) -> CeleryCall:
    """`reporting_id` is given if the project's workers can report to this run."""
    config, app, name = dict(config), apps.sender, config["task"]
    task = app.tasks.get(name) if apps.is_projects else None
    call = CeleryCall(reporting_id or str(uuid4()), config, expects_reports=bool(reporting_id))
    config["follow"] = _can_ask_backend(apps, call, task)
    values, named = config.pop("args", []), {**config.pop("kwargs", {}), **inputs}
    options = {key: config.pop(key) for key in _SENT_WITH if key in config}
    options |= {key: parse_duration(config[key]) for key in _DURATIONS if config.get(key) is not None}
    if config["follow"] and not apps.is_projects:
        options["ignore_result"] = False  # Or such a task would be pending for ever.

    def publish(**more: Any) -> Any:
        if task:  # Its own options, and any `apply_async` of its own, apply as they do under beat.
            return task.apply_async(values, named, task_id=call.id, **options, **more)
        return app.send_task(name, values, named, task_id=call.id, **options, **more)

    _publishing[call.id] = call
    try:
        sent = publish()
    except Exception as error:  # Its class depends on how far the message got.
        if "inequivalent arg" not in str(error):
            raise
        sent = publish(declare=[])  # RabbitMQ has the queue already, with the team's own settings, such as priorities.
    finally:
        del _publishing[call.id]
    if isinstance(sent, EagerResult):
        cause = "the project has task_always_eager" if app.conf.task_always_eager else "its own apply_async answered"
        print(f"{name} went to no worker, because {cause}.")
        call.latest = {"status": sent.state, "result": sent.result, "traceback": sent.traceback}
    else:
        call.id = getattr(sent, "id", call.id)
        print(f"Sent {name}{f' to the Celery queue {call.queue}' if call.queue else ''} as {call.id}.")
    return call


def _can_ask_backend(apps: Apps, call: CeleryCall, task: Any) -> bool:
    """Refuse, before anything is sent, to follow a task whose result would never be seen."""
    wanted = call.config.get("follow")
    if not (apps.is_projects if wanted is None else wanted):
        return False
    try:
        problem = apps.why_no_results(task)
        if not (problem or call.expects_reports):
            apps.backend.get_task_meta(call.id, cache=False)
    except Exception as error:  # Each backend has errors of its own.
        problem = f"its backend cannot be read: {type(error).__name__}: {error}"
    if problem and wanted and not call.expects_reports:
        raise ConnectorFailed(f"The task was not sent, because it could not be followed: {problem.removesuffix('.')}.")
    return not problem


@before_task_publish.connect  # type: ignore[untyped-decorator]
def _note_destination(headers: Any, body: Any, declare: Any, routing_key: str, **_: Any) -> None:
    """Only the message itself says what the routes and the task's own options came to."""
    fields = body if isinstance(body, dict) else headers  # The first is Celery's old protocol.
    if call := _publishing.get(fields.get("id", "")):
        call.queue = next((queue.name for queue in declare or () if routing_key in (queue.name, queue.routing_key)), "")
        call.due_at, call.expires_at = (
            datetime.fromisoformat(fields[key]).timestamp() if fields.get(key) else 0 for key in ("eta", "expires")
        )
