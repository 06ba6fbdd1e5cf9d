"""What a step's Python process is asked to do for a task."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from schedapp.runner.marks import mark_for
from schedapp.runner.prepare.context import ExecutionContext, give_folder
from schedapp.runner.prepare.placeholders import http_arguments
from schedapp.runner.task import Task
from schedapp.spec.base import variable_name

CHILD = str(Path(__file__).parents[1] / "child.py")
_HTTP_STEP = "schedapp.runner.http_step:send"
_CONNECTOR_STEP = "schedapp.sdk.connectors.step:advance"
_copies: dict[tuple[str, int], str] = {}


def request_for(task: Task, site: ExecutionContext) -> dict[str, Any]:
    step, context = task.step, task.context
    target, arguments = step.python, None
    if step.http:
        target = _HTTP_STEP
        arguments = http_arguments(step.http, site.env_vars | task.variables | shell_variables(task))
    elif step.connector:
        target = _CONNECTOR_STEP
        prefix = f"{task.own_folder}/runs/{context['run_id']}/{task.claim[0]}"
        arguments = {"step": step.connector.model_dump(), "context": context, "output_prefix": prefix}
    code, code_copy = str(task.code) if task.code else None, None
    if code and site.account and site.account.pw_uid != os.geteuid():
        code_copy = _copy_for(code, site.account.pw_uid)
        code = f"{code_copy}/code"
    return {
        "target": target,
        "arguments": arguments,
        "setup": step.setup,
        "needs": step.connector and step.connector.task,
        "folder": site.folder,
        "code": code,
        "code_copy": code_copy,
        "import_from": [] if step.http else [code, site.folder] if code else [site.folder],
        "variables": task.variables,
        "stdin": step.stdin,
        "is_sensor": step.sensor is not None,
        "context": context,
        "mark": None if step.image else mark_for(task.claim),
        "background": step.background,
        # An HTTP step runs no job code, and a connector is called every few seconds.
        "reuse": not step.image and (step.reuse or step.python is None),
    }


def _copy_for(code: str, user_id: int) -> str:
    """Stored code lies in the server's home, which other users cannot enter. Returns a folder with a copy in `code`."""
    folder = _copies.get((code, user_id))
    if folder is None or not _files_in(f"{folder}/code") >= _files_in(code):  # A cleaner may have been by.
        folder = tempfile.mkdtemp(prefix="schedapp-code-")
        shutil.copytree(code, f"{folder}/code", ignore=shutil.ignore_patterns("__pycache__"))
        give_folder(folder, user_id)
        _copies[code, user_id] = folder
    return folder


def _files_in(folder: str) -> set[Path]:
    return {path.relative_to(folder) for path in Path(folder).rglob("*") if "__pycache__" not in path.parts}


def reuse_key(task: Task, site: ExecutionContext) -> tuple[object, ...]:
    """Tasks share a process only if they agree on all of this."""
    step = task.step
    function = (step.connector.type, step.connector.task) if step.connector else step.python
    # An HTTP step runs no job code, so its folder makes no difference.
    code = ("http",) if step.http else (step.code, function, step.setup, site.folder)
    limits = step.resources and (step.resources.cpu, step.resources.memory)
    return *code, step.interpreter, step.user, limits, tuple(site.env_vars.items()), tuple(task.secrets)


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
