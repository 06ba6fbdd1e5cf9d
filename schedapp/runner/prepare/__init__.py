"""Works out, in the worker, exactly what the runner must start for a task."""

import shutil
import sys

from schedapp.runner.frames import frame
from schedapp.runner.prepare.container import in_container
from schedapp.runner.prepare.context import ExecutionContext, execution_context_for, give_folder
from schedapp.runner.prepare.requests import CHILD, request_for, reuse_key
from schedapp.runner.prepare.shell import SHELL_DEFAULTS, shell_call
from schedapp.runner.prepare.step_kinds import CALLS, SCRIPTS
from schedapp.runner.prepare.stored_files import place_stored_files
from schedapp.runner.prepare.variables import proxy_credentials
from schedapp.runner.task import CannotStart, Launch, Task


def launch_for(task: Task) -> Launch:
    """Return the process to start for a task, or raise `CannotStart`."""
    step = task.step
    kind = step.kind.key
    is_command = kind in SCRIPTS or step.args is not None
    task.secrets += proxy_credentials()
    launch = Launch(
        claim=task.claim,
        background=step.background,
        secrets=task.secrets,  # The same list, as reading an `env_file` may add to it.
        timeout=task.timeout,
        timeout_reason=task.timeout_reason,
        skip_exit_codes=step.skip_exit_codes,
        log_start=task.log_start,
        output_limit=task.output_limit,
        is_shell=is_command or step.manage is not None,
        stdin=step.stdin if is_command else None,
    )
    if limits := step.resources:
        launch.cpu_limit = limits.cpu
        launch.memory_limit = (limits.memory_bytes, str(limits.memory)) if limits.memory_bytes else None
    if step.connector:
        progress = {"is_created": bool(task.context["handle"]), "is_stopping": bool(task.context["stop"])}
        launch.connector = {"poll_every": step.connector.poll_every, **progress}
        if step.connector.is_celery:  # Each process opens its own connections, and few are needed to keep up.
            launch.start_cost = 0.5
    try:
        if step.image:
            in_container(task, kind, launch)
        else:
            _on_this_machine(task, kind, launch)
    except BaseException as error:
        if launch.scratch:
            shutil.rmtree(launch.scratch, ignore_errors=True)
        if isinstance(error, OSError | ValueError | RuntimeError):
            raise CannotStart(f"Could not start it: {error}") from None
        raise
    return launch


def plain_python() -> Launch:
    """Return how Python is started for a step with no interpreter, user or variables of its own."""
    return Launch((0, 0), command=(sys.executable, CHILD), environment=ExecutionContext("/", {}).environment())


def _on_this_machine(task: Task, kind: str, launch: Launch) -> None:
    step = task.step
    if step.mounts:
        raise CannotStart("It has mounts but no image to mount them in.")
    execution = execution_context_for(task, place_stored_files(task, launch))
    launch.folder, launch.environment = execution.folder, execution.environment()
    launch.account = execution.account_to_become()
    if kind in SCRIPTS:
        shell = shell_call(task, SCRIPTS[kind](step), execution.command, launch.scratch)
        launch.command, launch.scratch = tuple(shell.command), launch.scratch or shell.scratch
        launch.environment = {"SHELL": "/bin/sh"} | SHELL_DEFAULTS | launch.environment | shell.variables
    else:
        _as_call(task, kind, launch, execution)
    if launch.scratch and execution.account:
        give_folder(launch.scratch, execution.account.pw_uid)


def _as_call(task: Task, kind: str, launch: Launch, execution: ExecutionContext) -> None:
    step = task.step
    call = CALLS[kind](task, execution)
    request = request_for(task, call, execution)
    python = execution.project.interpreter if execution.project else sys.executable
    launch.command = (*(execution.command(step.interpreter) if step.interpreter else [python]), CHILD)
    launch.request, launch.code_copy = frame(request), request["code_copy"]
    launch.reuse_key = reuse_key(task, call, execution) if request["reuse"] else None
    if request["django"]:
        only_sends = step.connector and step.connector.uses_project_app and not (step.setup or step.connector.task)
        flag = "--celery" if only_sends else "--django"
        launch.command, launch.folder = (*launch.command, flag, *request["django"]), request["django"][1]
    elif not (step.interpreter or execution.env_vars):
        launch.folder = "/"  # Nothing in Python's start then depends on the folder, so such steps share a fork server.
