"""A backend for Django's tasks. Each task gets a job, and each call of it is a run of that job."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import django
from django.apps import apps
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from schedapp.runner.in_step.django_task import result_of

if TYPE_CHECKING or django.VERSION < (6,):
    from django_tasks.backends.base import BaseTaskBackend
    from django_tasks.base import Task, TaskResult
    from django_tasks.exceptions import InvalidTaskError as InvalidTask
    from django_tasks.exceptions import TaskResultDoesNotExist
    from django_tasks.signals import task_enqueued
    from django_tasks.utils import normalize_json
else:
    from django.tasks.backends.base import BaseTaskBackend
    from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
    from django.tasks.signals import task_enqueued
    from django.utils.json import normalize_json


class TaskBackend(BaseTaskBackend):
    """Declaring a task makes one, perhaps before models can be loaded. So its methods import what they use."""

    supports_defer = supports_async_task = supports_get_result = supports_priority = True
    is_schedapp = True  # So that a worker can tell, without importing this module, which needs Django's tasks.

    def enqueue(self, task: "Task[..., Any]", args: Sequence[Any], kwargs: Mapping[str, Any]) -> "TaskResult[Any]":
        self.validate_task(task)
        _require_app()
        from schedapp.engine.operations.task_calls import enqueue_call
        from schedapp.spec.task_call import TaskCall

        request = {
            "function": _function_of(task.module_path, task.func),
            "backend": self.alias,
            "queue_name": task.queue_name,
            "priority": int(task.priority),
            "args": normalize_json(args),
            "kwargs": normalize_json(kwargs),
        }
        run_id, settings = enqueue_call(TaskCall.parse(request), task.run_after, self.options)
        result: TaskResult[Any] = result_of(task, run_id, settings["call"], settings["inputs"], [], "READY")
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> "TaskResult[Any]":
        _require_app()
        from schedapp.backends.results import read_result

        result: TaskResult[Any] | None = read_result(str(result_id))
        if result is None:
            raise TaskResultDoesNotExist(result_id)
        return result

    def check(self, **kwargs: Any) -> Iterator[checks.CheckMessage]:
        from schedapp.spec.task_call import check_backend

        try:
            _require_app()
            check_backend(self.queues, self.options)
        except (ImproperlyConfigured, ValueError) as error:
            yield checks.Error(f'TASKS["{self.alias}"] will not work: {error}', id="schedapp.E010")


def _require_app() -> None:
    if "schedapp" not in apps.app_configs:
        raise ImproperlyConfigured("schedapp's task backend needs schedapp in INSTALLED_APPS.")


@cache
def _function_of(path: str, function: Any) -> str:
    """Return it as a `python` step names it, if a worker would find the task by that name."""
    name = f"{function.__module__}:{function.__qualname__}"
    try:
        found = function.__module__ != "__main__" and getattr(import_string(path), "func", None)
    except ImportError:
        found = None
    if found is not function:
        raise InvalidTask(f"A worker could not import this task as {path}. Declare it with @task in a module.")
    return name
