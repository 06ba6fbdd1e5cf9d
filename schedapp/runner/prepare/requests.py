"""What a step's Python process is asked to do for a task."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from schedapp.runner.marks import mark_for
from schedapp.runner.prepare.context import ExecutionContext, give_folder
from schedapp.runner.prepare.step_kinds import Call
from schedapp.runner.task import CannotStart, Task

CHILD = str(Path(__file__).parents[1] / "child.py")
_copies: dict[tuple[str, int], str] = {}


def request_for(task: Task, call: Call, execution: ExecutionContext) -> dict[str, Any]:
    step = task.step
    code, code_copy = str(task.code) if task.code else None, None
    if code and execution.account and execution.account.pw_uid != os.geteuid():
        code_copy = _copy_for(code, execution.account.pw_uid)
        code = f"{code_copy}/code"
    # Stored code or the step's folder, and never both. A project's own steps fall back on their deployed file's.
    import_from = code or (execution.project and not step.workdir and step.folder) or execution.folder
    return {
        "target": call.function,
        "arguments": call.arguments,
        "setup": step.setup,
        "needs": call.imports,
        "folder": execution.folder,
        "code": code,
        "code_copy": code_copy,
        "import_from": import_from if call.job_code else None,
        "django": _django_for(task, execution),
        "is_command": step.manage is not None,
        "made_at": time.clock_gettime(time.CLOCK_MONOTONIC),
        "timeout": task.timeout,
        "variables": task.variables | call.variables,
        "stdin": step.stdin,
        "is_sensor": step.sensor is not None,
        "output_limit": task.output_limit,
        "context": task.context,
        "mark": None if step.image else mark_for(task.claim),
        "background": step.background,
        "reuse": call.reuse and not step.image,
    }


def _django_for(task: Task, execution: ExecutionContext) -> list[str] | None:
    """Return the settings, the folder and the import path with which to set Django up, if the step needs that."""
    step = task.step
    if project := execution.project:
        settings = step.django_settings or execution.env_vars.get("DJANGO_SETTINGS_MODULE") or project.settings
        return [settings, project.folder, *project.paths]
    if step.django_settings:
        return [step.django_settings, execution.folder, execution.folder]
    if step.manage:
        raise CannotStart("It needs django_settings, to say whose command this is.")
    return None


def _copy_for(code: str, user_id: int) -> str:
    """Return a folder with a copy of the stored code in `code`, as other users cannot enter the server's home."""
    folder = _copies.get((code, user_id))
    if folder is None or not _files_in(f"{folder}/code") >= _files_in(code):  # /tmp may have been cleaned.
        folder = tempfile.mkdtemp(prefix="schedapp-code-")
        shutil.copytree(code, f"{folder}/code", ignore=shutil.ignore_patterns("__pycache__"))
        give_folder(folder, user_id)
        _copies[code, user_id] = folder
    return folder


def _files_in(folder: str) -> set[Path]:
    return {path.relative_to(folder) for path in Path(folder).rglob("*") if "__pycache__" not in path.parts}


def reuse_key(task: Task, call: Call, execution: ExecutionContext) -> tuple[object, ...]:
    """Return everything on which two tasks must agree to share a process."""
    step = task.step
    code = call.job_code and (call.job_code, step.code, step.setup, step.django_settings, step.folder, execution.folder)
    limits = step.resources and (step.resources.cpu, step.resources.memory)
    return code, step.interpreter, step.user, limits, tuple(execution.env_vars.items()), tuple(task.secrets)
