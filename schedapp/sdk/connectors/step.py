"""A connector step on a server: one call for each claim, with the handle kept in the database between them."""

import json
import sys
from typing import Any

from schedapp.runner.in_step.importing import load
from schedapp.runner.in_step.process import inputs_of
from schedapp.runner.in_step.tracebacks import describe
from schedapp.sdk.connectors.base import Phase
from schedapp.sdk.connectors.calls import Calls, reply_for
from schedapp.sdk.task import TaskTemplate, step_task


def advance(step: dict[str, Any], context: dict[str, Any], output_prefix: str) -> Any:
    """Create, poll or delete, whichever is due. Return the reply for the runner, or a coroutine that does."""
    if context["stop"] and not context["handle"]:
        return {"ended": "It was stopped before it began."}
    if step["task"]:
        task = load(step["task"])
    else:
        task = TaskTemplate(f"{context['job']}.{context['step']}", None, step["type"], step["version"])
    step_task[0] = task
    calls, inputs = Calls(task, step), inputs_of(context)
    if step["task"] and not context["handle"]:
        inputs = task.bind((), task.arguments(inputs, context["outputs"], context["shares_inputs"]))
    if hasattr(calls.connector, "advance_step"):  # The Celery connector also uses its workers' reports.
        return calls.connector.advance_step(calls, step, context, inputs)
    return _advance(calls, context, output_prefix, inputs if step["task"] else inputs | context["outputs"])


async def _advance(calls: Calls, context: dict[str, Any], output_prefix: str, inputs: dict[str, Any]) -> dict[str, Any]:
    if not context["handle"]:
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
    return reply | reply_for(resource, value)
