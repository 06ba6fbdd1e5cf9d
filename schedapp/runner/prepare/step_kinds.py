"""How each kind of step that takes a slot is started: as a shell script, or as a call in a Python process.

A step with `args` is neither, and `container.py` starts it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from schedapp.runner.prepare.context import ExecutionContext
from schedapp.runner.prepare.placeholders import filled, http_arguments
from schedapp.runner.prepare.variables import input_variables, unfit_for_environment
from schedapp.runner.task import Task
from schedapp.spec.actions import command_words
from schedapp.spec.step import StepSpec


@dataclass(slots=True)
class Call:
    function: str  # As `module:function`.
    # Job code is given its inputs. One of our own functions is given these, and returns a reply for the runner.
    arguments: dict[str, Any] | None = None
    imports: str | None = None  # Another function, whose module is imported before the first attempt.
    # Names the job code that the process runs. Only calls with the same name, or with none, share a process.
    job_code: object = None
    reuse: bool = True  # Whether the process may be kept for later attempts.
    variables: dict[str, str] = field(default_factory=dict)  # Besides those that every attempt has.


def _python(task: Task, execution: ExecutionContext) -> Call:
    step = task.step
    assert step.python
    return Call(step.python, job_code=step.python, reuse=step.reuse)


def _manage(task: Task, execution: ExecutionContext) -> Call:
    assert task.step.manage
    values = input_variables(task)
    variables = execution.env_vars | task.variables | values
    unfit = unfit_for_environment(values)
    return Call(
        "schedapp.runner.in_step.django_project:manage",
        {"words": [filled(variables, word) for word in command_words(task.step.manage)]},
        job_code=task.step.manage,
        reuse=False,
        variables={name: value for name, value in values.items() if name not in unfit},
    )


def _http(task: Task, execution: ExecutionContext) -> Call:
    assert task.step.http
    variables = execution.env_vars | task.variables | input_variables(task)
    return Call("schedapp.runner.http_step:send", http_arguments(task.step.http, variables))


def _connector(task: Task, execution: ExecutionContext) -> Call:
    connector = task.step.connector
    assert connector
    prefix = f"{task.own_folder}/runs/{task.context['run_id']}/{task.claim[0]}"
    return Call(
        "schedapp.sdk.connectors.step:advance",
        {"step": connector.model_dump(), "context": task.context, "output_prefix": prefix},
        imports=connector.task,
        job_code=(connector.type, connector.task),
    )


SCRIPTS: dict[str, Callable[[StepSpec], str]] = {
    "shell": lambda step: step.shell or "",
}
CALLS: dict[str, Callable[[Task, ExecutionContext], Call]] = {
    "python": _python,
    "manage": _manage,
    "http": _http,
    "connector": _connector,
}
