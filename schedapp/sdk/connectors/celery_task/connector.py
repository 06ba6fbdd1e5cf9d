"""The connector itself: its three calls for callers in Python, and a step's turn on a server."""

from __future__ import annotations

import asyncio
import json
import sys
from typing import Any

from schedapp.runner.in_step.process import StepFailed
from schedapp.runner.in_step.tracebacks import describe
from schedapp.sdk.connectors.base import AsyncConnector, ConnectorFailed, Phase, Resource
from schedapp.sdk.connectors.calls import Calls, failed_poll, reply_for
from schedapp.sdk.connectors.celery_task.apps import Apps
from schedapp.sdk.connectors.celery_task.following import Failure, News, known_at_once, look, read_reports
from schedapp.sdk.connectors.celery_task.sending import CeleryCall, keywords_of, send
from schedapp.sdk.task import TaskTemplate

_LONGEST_PAUSE = 60


class CeleryConnector(AsyncConnector):
    name = "Celery task"
    task_type_name = "celery"
    metadata_type = CeleryCall

    async def create(
        self, task_template: TaskTemplate, output_prefix: str, inputs: dict[str, Any] | None = None, **kwargs: Any
    ) -> CeleryCall:
        return await asyncio.to_thread(send, Apps(task_template.custom, kwargs), task_template.custom, inputs or {})

    async def get(self, resource_meta: CeleryCall, **kwargs: Any) -> Resource:
        return _with_traceback(await asyncio.to_thread(look, Apps(resource_meta.config, kwargs), resource_meta))

    async def delete(self, resource_meta: CeleryCall, **kwargs: Any) -> None:
        await asyncio.to_thread(_revoke, Apps(resource_meta.config, kwargs), resource_meta)

    def advance_step(
        self, calls: Calls, step: dict[str, Any], context: dict[str, Any], inputs: dict[str, Any]
    ) -> dict[str, Any]:
        """A step has no event loop or thread, so the project's code can use the ORM, and connections are kept."""
        apps, given = Apps(step["config"], calls.secrets), context.get("celery", {})
        if context["handle"]:
            return _follow(apps, calls, step, context)
        config = step["config"]
        try:
            if not step["task"]:
                inputs = _keywords(apps, config, context, inputs)
            if apps.is_projects and given.get("trigger"):  # As beat does. django-celery-results stores it.
                config = config | {"headers": {"periodic_task_name": given["trigger"]} | config.get("headers", {})}
            call = send(apps, config, inputs, given.get("task_id"))
        except ConnectorFailed as error:
            raise StepFailed(str(error)) from None
        if known := known_at_once(call):
            return _reply(calls, known)
        reply: dict[str, Any] = {"waits": "The task has been sent.", "handle": _handle(call, False)}
        return reply | {"again_in": step["poll_every"]} if call.expects_reports else reply


def load_ahead() -> None:
    """Import the project's tasks, and the client of its broker."""
    Apps({}, {}).sender.connection_for_write().get_transport_cls()


def _keywords(apps: Apps, config: dict[str, Any], context: dict[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
    """As for a Python step, one step of several gets the inputs and the outputs that it has parameters for."""
    outputs = context["outputs"]
    accepted = keywords_of(apps, config["task"]) if context["shares_inputs"] or outputs else None
    if context["shares_inputs"] and accepted is not None and "**" not in accepted:
        inputs = {name: value for name, value in inputs.items() if name in accepted}
    if "outputs" in config:
        wanted = config["outputs"]
    elif accepted is not None:
        wanted = accepted
    else:
        wanted = outputs.keys() - set(context.get("celery", {}).get("only_if_asked", ()))
    return inputs | {name: value for name, value in outputs.items() if name in wanted}


def _follow(apps: Apps, calls: Calls, step: dict[str, Any], context: dict[str, Any]) -> dict[str, Any]:
    handle, given = json.loads(context["handle"]), context.get("celery", {})
    call = CeleryCall.decode(handle["meta"].encode())
    if ending := read_reports(call, given.get("reports", [])):
        return _reply(calls, ending)
    if context["stop"]:
        try:
            print(_revoke(apps, call))
        except Exception as error:
            print(f"Could not revoke the task, which may go on: {describe(error)[1]}", file=sys.stderr)
        return {"ended": "It was stopped."}
    news, is_failing = News(**given["news"]) if call.expects_reports and "news" in given else None, False
    try:
        resource = look(apps, call, news)
    except Exception as error:
        resource, is_failing = failed_poll(error), True
        if not handle.get("is_failing"):
            print(describe(error)[0], end="", file=sys.stderr)
    reply = _reply(calls, resource)
    if (changed := _handle(call, is_failing)) != context["handle"]:
        reply["handle"] = changed
    if news and (call.latest or not (call.unseen_since or call.config["follow"])):
        # A report is acted on at once, so these polls only look for silence.
        reply["again_in"] = max(step["poll_every"], min(given["age"] / 5, _LONGEST_PAUSE))
    return reply


def _handle(call: CeleryCall, is_failing: bool) -> str:
    return json.dumps({"meta": call.encode().decode(), "is_failing": is_failing})


def _reply(calls: Calls, resource: Resource) -> dict[str, Any]:
    if _with_traceback(resource).phase is not Phase.SUCCEEDED:
        return reply_for(resource, None, "The task")
    if resource.message:  # It was only sent, so its id stands in for a result of whatever type.
        return reply_for(resource, calls.result(resource, typed=False)) | {"note": resource.message}
    try:
        return reply_for(resource, calls.result(resource), "The task")
    except (TypeError, ValueError) as error:
        return {"ended": describe(error)[1]}


def _with_traceback(resource: Resource) -> Resource:
    if isinstance(resource, Failure):
        print(resource.traceback, end="")
    return resource


def _revoke(apps: Apps, call: CeleryCall) -> str:
    terminate = bool(call.config.get("terminate"))
    apps.sender.control.revoke(call.id, terminate=terminate)
    return "Revoked the task." if terminate else "Revoked the task. If it has started, it runs on: see terminate."
