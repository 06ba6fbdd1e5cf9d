"""A call of a Django task, and the job that runs it."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from schedapp.spec.base import IsJson, ListedName, Spec
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step_kinds import STEP_KINDS

_NOT_OPTIONS = {"name", "renamed_from", "steps", "triggers", "inputs", "parameters", "cache", "sensor", *STEP_KINDS}


class TaskCall(Spec):
    function: str  # As `module:function`.
    backend: str  # An alias in TASKS.
    queue_name: ListedName
    priority: int
    args: Annotated[list[Any], IsJson]
    kwargs: Annotated[dict[str, Any], IsJson]

    @property
    def job_name(self) -> str:
        """Each backend has jobs of its own, since each has its own options."""
        return self.function.replace(":", ".") + ("" if self.backend == "default" else f"@{self.backend}")

    def run_settings(self, **facts: object) -> dict[str, Any]:
        """Return the settings of its run. Its queue and priority replace the job's, unless they are the defaults."""
        call = {key: value for key, value in vars(self).items() if key != "kwargs"} | facts
        own = {"queue": self.queue_name != "default" and self.queue_name, "priority": self.priority}
        return {"inputs": self.kwargs, "call": call} | {key: value for key, value in own.items() if value}


def job_for(name: str, function: str, options: dict[str, Any]) -> JobSpec:
    """Return the job of a task. A backend's OPTIONS are keys of a job."""
    if refused := options.keys() & _NOT_OPTIONS:
        raise InvalidInput("this cannot be set for every task; remove it", "OPTIONS", min(refused))
    return JobSpec.parse({"name": name, "python": function, "reuse": True} | options, "OPTIONS")


class _Queues(Spec):
    names: list[ListedName] = Field(alias="QUEUES")


def check_backend(queues: Iterable[str], options: dict[str, Any]) -> None:
    _Queues.parse({"QUEUES": sorted(queues)})
    job_for("task", "module:task", options)
