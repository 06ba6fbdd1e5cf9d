"""Works out, in the worker, exactly what the runner must start for a task."""

import sys

from schedapp.runner.frames import frame
from schedapp.runner.prepare.container import in_container
from schedapp.runner.prepare.context import CannotStart, execution_context_for, give_folder, inherited_environment
from schedapp.runner.prepare.requests import CHILD, request_for, reuse_key
from schedapp.runner.prepare.shell import shell_call
from schedapp.runner.task import Launch, Task


def launch_for(task: Task) -> Launch:
    """Raises `CannotStart`."""
    step = task.step
    launch = Launch(
        claim=task.claim,
        background=step.background,
        secrets=task.secrets,  # The same list, as reading an `env_file` may add to it.
        timeout=task.timeout,
        timeout_reason=task.timeout_reason,
        skip_exit_codes=step.skip_exit_codes,
        log_start=task.log_start,
        is_shell=step.shell is not None,
        stdin=step.stdin if step.shell is not None else None,
    )
    if limits := step.resources:
        launch.cpu_limit = limits.cpu
        launch.memory_limit = (limits.memory_bytes, str(limits.memory)) if limits.memory_bytes else None
    if step.connector:
        progress = {"is_created": bool(task.context["handle"]), "is_stopping": bool(task.context["stop"])}
        launch.connector = {"poll_every": step.connector.poll_every, **progress}
    try:
        if step.image:
            in_container(task, launch)
        else:
            _on_this_machine(task, launch)
    except (OSError, ValueError, RuntimeError) as error:
        raise CannotStart(f"Could not start it: {error}") from None
    return launch


def plain_python() -> Launch:
    """How Python is started for a step with no interpreter, user or variables of its own."""
    return Launch((0, 0), command=(sys.executable, CHILD), environment=inherited_environment())


def _on_this_machine(task: Task, launch: Launch) -> None:
    step = task.step
    if step.mounts:
        raise CannotStart("It has mounts but no image to mount them in.")
    site = execution_context_for(task)
    launch.folder, launch.environment, launch.account = site.folder, site.environment(), site.account_to_become()
    if step.shell is not None:
        call = shell_call(task, site.command)
        if call.scratch and site.account:
            give_folder(call.scratch, site.account.pw_uid)
        launch.command, launch.scratch = tuple(call.command), call.scratch
        launch.environment = call.defaults | launch.environment | call.variables
        return
    request = request_for(task, site)
    launch.command = (*(site.command(step.interpreter) if step.interpreter else [sys.executable]), CHILD)
    launch.request, launch.code_copy = frame(request), request["code_copy"]
    launch.reuse_key = reuse_key(task, site) if request["reuse"] else None
    if not (step.interpreter or site.env_vars):
        launch.folder = "/"  # Nothing in Python's start then depends on the folder, so such steps share a fork server.
