"""What the warm child is asked to do for a task."""

import atexit
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from schedapp.runner.launch import Site, give_folder
from schedapp.runner.placeholders import http_arguments
from schedapp.runner.task import Task
from schedapp.spec.base import variable_name

_HTTP_STEP = "schedapp.runner.http_step:send"
_CONNECTOR_STEP = "schedapp.sdk.connectors.step:advance"
_copies: dict[tuple[str, int], str] = {}


def request_for(task: Task, site: Site) -> dict[str, Any]:
    step, context = task.step, task.context
    target, arguments = step.python, None
    if step.http:
        target = _HTTP_STEP
        arguments = http_arguments(step.http, site.env_vars | task.variables | shell_variables(task))
    elif step.connector:
        target = _CONNECTOR_STEP
        prefix = f"{task.own_folder}/runs/{context['run_id']}/{task.id}"
        arguments = {"step": step.connector.model_dump(), "context": context, "output_prefix": prefix}
    code = str(task.code) if task.code else None
    if code and site.account and site.account.pw_uid != os.geteuid():
        code = _copy_for(code, site.account.pw_uid)
    return {
        "target": target,
        "arguments": arguments,
        "setup": step.setup,
        "needs": step.connector and step.connector.task,
        "folder": site.folder,
        "code": code,
        "import_from": [] if step.http else [code, site.folder] if code else [site.folder],
        "variables": task.variables,
        "stdin": step.stdin,
        "is_sensor": step.sensor is not None,
        "context": context,
    }


def _copy_for(code: str, user_id: int) -> str:
    """Stored code lies in the server's home, which other users cannot enter."""
    if (copy := _copies.get((code, user_id))) and _files_in(copy) >= _files_in(code):  # A cleaner may have been by.
        return copy
    folder = tempfile.mkdtemp(prefix="schedapp-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copytree(code, f"{folder}/code", ignore=shutil.ignore_patterns("__pycache__"))
    give_folder(folder, user_id)
    _copies[code, user_id] = f"{folder}/code"
    return _copies[code, user_id]


def _files_in(folder: str) -> set[Path]:
    return {path.relative_to(folder) for path in Path(folder).rglob("*") if "__pycache__" not in path.parts}


def reuse_key(task: Task, site: Site) -> tuple[object, ...]:
    """Tasks share a child only if they agree on all of this."""
    step = task.step
    function = step.python or (step.connector and step.connector.task) or ""
    # An HTTP step runs no user code, so its folder makes no difference.
    code = ("http",) if step.http else (step.code, function.partition(":")[0], step.setup, site.folder)
    return *code, step.interpreter, step.user, step.resources, tuple(site.env_vars.items())


def shell_variables(task: Task) -> dict[str, str]:
    """Inputs and upstream outputs, for steps that have no arguments to take them in."""
    context = task.context
    inputs = context["inputs"] | ({context["time_input"]: context["scheduled_for"]} if context["time_input"] else {})
    return {
        f"SCHEDAPP_{kind}_{variable_name(name)}": _as_text(value)
        for kind, values in (("INPUT", inputs), ("OUTPUT", context["outputs"]), ("CONTEXT", context["custom_context"]))
        for name, value in values.items()
    }


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
