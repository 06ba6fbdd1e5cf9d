"""A connector step on a server: one call for each claim, with the handle kept in the database between them."""

import json
import sys
from typing import Any

from schedapp.runner.in_step.importing import load
from schedapp.runner.in_step.process import inputs_of
from schedapp.runner.in_step.tracebacks import describe
from schedapp.runner.values import encode
from schedapp.sdk.connectors.base import Phase
from schedapp.sdk.connectors.calls import Calls, failure_of
from schedapp.sdk.task import TaskTemplate


async def advance(step: dict[str, Any], context: dict[str, Any], output_prefix: str) -> dict[str, Any]:
    """Create, poll or delete, whichever is due. Return the reply for the runner."""
    if step["task"]:
        task = load(step["task"])
    else:
        task = TaskTemplate(f"{context['job']}.{context['step']}", None, step["type"], step["version"])
    calls = Calls(task, step)
    if not context["handle"]:
        if context["stop"]:
            return {"ended": "It was stopped before it began."}
        if step["task"]:
            inputs = task.bind((), task.arguments(inputs_of(context), context["outputs"], context["shares_inputs"]))
        else:
            inputs = inputs_of(context) | context["outputs"]
        meta = await calls.create(output_prefix, inputs)
        return {"waits": "The remote work has been created.", "handle": json.dumps({"meta": meta.encode().decode()})}
    handle = json.loads(context["handle"])
    meta = calls.connector.metadata_type.decode(handle["meta"].encode())
    if context["stop"]:
        await calls.delete(meta)
        return {"ended": "It was stopped."}
    calls.links = list(handle.get("links", []))
    try:
        resource = await calls.poll(meta)
        value = calls.result(resource) if resource.phase is Phase.SUCCEEDED else None
    except (TypeError, ValueError) as error:  # The connector's own fault, which polling again would not cure.
        return {"ended": describe(error)[1]}
    reply: dict[str, Any] = {}
    if calls.poll_error and not handle.get("is_failing"):  # Once for each outage, not for each poll.
        print(describe(calls.poll_error)[0], end="", file=sys.stderr)
    news = {"meta": handle["meta"], "links": calls.links, "is_failing": bool(calls.poll_error)}
    if news != handle:
        web_links = [link for link in calls.links if link["url"].lower().startswith(("http://", "https://"))]
        reply.update(handle=json.dumps(news), links=json.dumps(web_links) if web_links else None)
    if not resource.phase.is_terminal:
        return {**reply, "waits": str(resource.message or f"The remote work is {resource.phase.value}.")}
    if resource.phase is not Phase.SUCCEEDED:
        return {**reply, "ended": failure_of(resource)}
    if value is not None and (output := encode(value)) is None:
        return {**reply, "ended": "The remote work succeeded, but its output is over the limit of 1 MB."}
    return {**reply, "output": None if value is None else output}
