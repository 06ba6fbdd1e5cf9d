"""What the warm child is asked to do for a task, and what its reply means."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from schedapp.runner.launch import Site
from schedapp.runner.task import Outcome, Task
from schedapp.spec.actions import HttpSpec
from schedapp.spec.base import variable_name

_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
_HTTP_STEP = f"{Path(__file__).with_name('http_step.py')}:send"


def request_for(task: Task, site: Site) -> dict[str, Any]:
    step = task.step
    target, arguments = step.python, None
    if step.http:
        target, arguments = (
            _HTTP_STEP,
            _http_arguments(step.http, site.env_vars | task.variables | shell_variables(task)),
        )
    return {
        "target": target,
        "arguments": arguments,
        "setup": step.setup,
        "folder": site.folder,
        "import_from": [] if step.http else [*([str(task.code)] if task.code else []), site.folder],
        "variables": task.variables,
        "stdin": step.stdin,
        "is_sensor": step.sensor is not None,
        "context": task.context,
    }


def reuse_key(task: Task, site: Site) -> tuple[object, ...]:
    """Tasks share a child only if they agree on all of this."""
    step = task.step
    # An HTTP step runs no user code, so its folder makes no difference.
    code = ("http",) if step.http else (step.code, (step.python or "").partition(":")[0], step.setup, site.folder)
    return *code, step.interpreter, step.user, step.resources, tuple(site.env_vars.items())


def outcome_of_reply(task: Task, reply: dict[str, Any]) -> Outcome:
    if "exit_code" in reply:
        return outcome_of_exit(task, reply["exit_code"], reply.get("error", ""))
    if "error" in reply:
        return Outcome("failed", reply["error"])
    if not reply.get("ready", True):
        return Outcome("failed", "The function returned a false value.")
    return Outcome("succeeded", output=reply["output"])


def outcome_of_exit(task: Task, code: int, last_error_line: str) -> Outcome:
    if code == 0:
        return Outcome("succeeded", exit_code=0)
    if code in task.step.skip_exit_codes:
        return Outcome("skipped", f"It exited with status {code}, which means skip.", code)
    return Outcome("failed", f"Exited with status {code}{': ' + last_error_line if last_error_line else '.'}", code)


def shell_variables(task: Task) -> dict[str, str]:
    """Inputs and upstream outputs, for steps that have no arguments to take them in."""
    context = task.context
    inputs = context["inputs"] | ({context["time_input"]: context["scheduled_for"]} if context["time_input"] else {})
    return {
        f"SCHEDAPP_{kind}_{variable_name(name)}": value
        if isinstance(value, str)
        else ""
        if value is None
        else json.dumps(value)
        for kind, values in (("INPUT", inputs), ("OUTPUT", context["outputs"]), ("CONTEXT", context["custom_context"]))
        for name, value in values.items()
    }


def _http_arguments(http: HttpSpec, variables: dict[str, str]) -> dict[str, Any]:
    """`${NAME}` is filled in with the quoting that its place needs, so a value stays a value."""

    def fill(text: str, escape: Callable[[str], str] = str) -> str:
        return _PLACEHOLDER.sub(lambda found: escape(variables[found[1]]) if found[1] in variables else found[0], text)

    headers, body = {name: fill(value) for name, value in http.headers.items()}, http.body and fill(http.body)
    if http.json_body is not None:
        body = fill(json.dumps(http.json_body), lambda value: json.dumps(value)[1:-1])
        headers = {"Content-Type": "application/json"} | headers
    return {
        "url": quote(fill(http.url, lambda value: quote(value, safe="")), safe="%/:=&?~#+!$,;'@()*[]"),
        "method": http.method or ("GET" if body is None else "POST"),
        "headers": headers,
        "body": None if body is None else body.encode(),
        "expected": http.expect_status,
    }
