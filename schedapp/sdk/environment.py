"""A group of tasks, and the defaults that they share."""

from __future__ import annotations

from types import SimpleNamespace

from schedapp.sdk.flow import Flow
from schedapp.sdk.options import Origin, laid_over, one_or_many
from schedapp.sdk.task import FunctionTask, TaskGroup, TaskTemplate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from schedapp.sdk.options import Cache, Resources
    from schedapp.sdk.trigger import Trigger

declared: list[TaskTemplate | Job] = []  # In this process, in order.


class Job:
    """Several tasks as the steps of one job."""

    def __init__(self, environment: TaskGroup, name: str, flow: Flow, triggers: Any, options: dict[str, Any]) -> None:
        self.environment, self.name, self.flow, self.options = environment, name, flow, options
        self.triggers: tuple[Trigger, ...] = one_or_many(triggers)
        self.origin = Origin()

    @property
    def all_options(self) -> dict[str, Any]:
        return laid_over(self.environment.options, self.options)

    def options_of(self, task: TaskTemplate) -> dict[str, Any]:
        """Return a task's options over the job's, and those over its environment's."""
        return laid_over(laid_over((task.environment or self.environment).options, self.options), task.options)


def attribute_for(task: TaskTemplate) -> str:
    return "".join(letter if letter.isalnum() else f"_{ord(letter):x}_" for letter in task.step_name)


class TaskEnvironment(TaskGroup):
    """`options` are any other keys of a step or a job, such as `interpreter`, `retries`, `window` or `alerts`.

    `include` holds patterns for files that are stored with the code, such as `queries/*.sql`.
    """

    def __init__(
        self,
        name: str,
        image: str | None = None,
        resources: Resources | None = None,
        cache: Cache | str | None = None,
        env_vars: Mapping[str, str] | None = None,
        secrets: Any = None,
        queue: str | None = None,
        interruptible: bool | None = None,
        *,
        include: str | Iterable[str] = (),
        **options: Any,
    ) -> None:
        if not name:
            raise ValueError("TaskEnvironment name cannot be empty")
        options.update(image=image, resources=resources, cache=cache, env_vars=env_vars, secrets=secrets)
        options.update(queue=queue, interruptible=interruptible)
        super().__init__(name, laid_over({}, options), include)
        self.tasks: dict[str, TaskTemplate] = {}
        self.by_name = SimpleNamespace()  # Lets a step name a task that has no variable, such as one made in a loop.

    def task(self, func: Any = None, *, triggers: Any = (), name: str | None = None, **options: Any) -> Any:
        """Make a function, or a connector's task, the job `ENVIRONMENT.NAME`. Use it with or without brackets."""
        if func is None:
            return lambda func: self.task(func, triggers=triggers, name=name, **options)
        if not callable(func):
            raise TypeError(f"a task is a function, not {func!r}; give options by name, as in triggers=...")
        if isinstance(func, FunctionTask):
            func = func.func
        task = func if isinstance(func, TaskTemplate) else FunctionTask(func, name or func.__name__)
        if task.environment:
            raise ValueError(f"{task.name} is in an environment already")
        task.step_name = name or task.step_name
        task.name, task.environment, task.origin = f"{self.name}.{task.step_name}", self, Origin()
        task.triggers += one_or_many(triggers)
        task.options = laid_over(task.options, options)
        self.tasks[task.name] = task
        setattr(self.by_name, attribute_for(task), task)
        declared.append(task)
        return task

    def job(self, name: str, *flows: Any, triggers: Any = (), **options: Any) -> Job:
        """Make the job `ENVIRONMENT.NAME` of tasks joined with `>>`. Several chains may share tasks."""
        if not flows:
            raise TypeError("a job needs tasks, as in env.job('nightly', extract >> load)")
        job = Job(self, f"{self.name}.{name}", Flow.of(flows), triggers, laid_over({}, options))
        declared.append(job)
        return job

    @classmethod
    def from_task(cls, name: str, *tasks: TaskTemplate) -> TaskEnvironment:
        environment = cls(name)
        for task in tasks:
            environment.task(task)
        return environment
