"""Runs a task or a job in this process, with a context and no server."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from schedapp.runner.values import plain
from schedapp.sdk.approval import Approval
from schedapp.sdk.context import Context, local_context, local_runs
from schedapp.sdk.environment import Job, TaskEnvironment
from schedapp.sdk.flow import Flow, name_in, source_of
from schedapp.sdk.options import as_variables
from schedapp.sdk.task import TaskTemplate, is_in_async_code, step_task

_UTC = timezone.utc  # noqa: UP017 (job code may run on Python 3.9)


def run(task: TaskTemplate | Job | Flow, /, *values: Any, **inputs: Any) -> Any:
    """Return a task's result or, for a job, each step's output by name. An error is raised, and not retried."""
    return with_runcontext().run(task, *values, **inputs)


class with_runcontext:
    """`with_runcontext(scheduled_for=...).run(task)` runs as if for that due time. A time with no zone is in UTC."""

    def __init__(
        self,
        *,
        scheduled_for: datetime | None = None,
        interval_start: datetime | None = None,
        custom_context: Mapping[str, str] | None = None,
        env_vars: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        approve: bool = False,
    ) -> None:
        self._approves = approve
        self._due = _in_utc(scheduled_for or datetime.now(_UTC))
        self._env_vars = dict(env_vars or {})
        self._facts = {
            "run_id": 0,
            "attempt": 1,
            "scheduled_for": self._due.isoformat(),
            "interval_start": _in_utc(interval_start or self._due).isoformat(),
            "custom_context": dict(custom_context or {}),
            "labels": dict(labels or {}),
            "annotations": dict(annotations or {}),
        }

    def run(self, task: TaskTemplate | Job | Flow, /, *values: Any, **inputs: Any) -> Any:
        if isinstance(task, Flow):
            triggers = [trigger for step in task.needs for trigger in step.triggers]
            task = Job(TaskEnvironment("local"), next(iter(task.needs)).name, task, triggers, {})
        if not isinstance(task, (TaskTemplate, Job)):
            raise TypeError(f"{task!r} is not a task; decorate it with @env.task, and pass it without calling it")
        given = {} if isinstance(task, Job) else dict(zip(task.interface.inputs, values))  # noqa: B905
        if len(given) < len(values):
            raise TypeError(f"give the inputs of {task.name} by name")
        bound = {name: self._due for trigger in task.triggers for name in trigger.time_inputs}
        options = task.all_options
        inputs = {**options.get("inputs", {}), **bound, **given, **inputs}
        if isinstance(task, Job):
            return self._run_job(task, inputs)
        if options.get("for_each") is not None or options.get("on_each_worker"):
            return self._run_items(task.name, "main", task, options, inputs, {})
        with self._attempt(task.name, "main", task, options, inputs, {}):
            return _result(task, inputs)

    def _run_job(self, job: Job, inputs: dict[str, Any]) -> dict[str, Any]:
        waiting = dict(job.flow.needs)
        outputs: dict[str, Any] = {}
        lists = {name_in(job.options_of(task).get("for_each")) for task in waiting}
        for name in inputs.keys() - {name for task in waiting for name in task.interface.inputs} - lists:
            raise TypeError(f"no step of {job.name} has a parameter {name!r}")
        while waiting:
            task = next((task for task, needs in waiting.items() if waiting.keys().isdisjoint(needs)), None)
            if task is None:
                raise ValueError(f"these steps form a cycle: {', '.join(task.step_name for task in waiting)}")
            # As on a server, outputs pass between steps as JSON.
            needs, options = waiting.pop(task), job.options_of(task)
            earlier = {need.step_name: plain(outputs[need.step_name], str) for need in needs}
            if self._approves and isinstance(task, Approval):
                outputs[task.step_name] = {"approved": True, "by": "local", "note": ""}
                continue
            if (source := source_of(task, needs, options)) is not None or options.get("on_each_worker"):
                options["for_each"] = source
                outputs[task.step_name] = self._run_items(job.name, task.step_name, task, options, inputs, earlier)
                continue
            with self._attempt(job.name, task.step_name, task, options, inputs, earlier):
                outputs[task.step_name] = _result(task, task.arguments(inputs, earlier, True))
        return outputs

    def _run_items(
        self,
        job: str,
        step: str,
        task: TaskTemplate,
        options: dict[str, Any],
        inputs: dict[str, Any],
        outputs: dict[str, Any],
    ) -> list[Any] | dict[str, Any]:
        """Under `on_each_worker`, this machine is the only worker."""
        on_each_worker, inputs, outputs = options.get("on_each_worker"), dict(inputs), dict(outputs)
        items = [os.uname().nodename] if on_each_worker else options["for_each"]
        if name := name_in(items):
            items = outputs.pop(name) if items == name and name in outputs else inputs.pop(name, None)
        if not isinstance(items := plain(items, str), list):
            raise TypeError(f"{task.name} runs for each item of {name}, which is not a list")
        results = []
        for item in items:
            with self._attempt(job, step, task, options, inputs, outputs, item):
                results.append(_result(task, task.arguments({**inputs, "item": item}, outputs, True)))
        return {items[0]: results[0]} if on_each_worker else results

    @contextmanager
    def _attempt(
        self,
        job: str,
        step: str,
        task: TaskTemplate,
        options: dict[str, Any],
        inputs: dict[str, Any],
        outputs: dict[str, Any],
        item: Any = None,
    ) -> Iterator[None]:
        facts = {"job": job, "step": step, "inputs": inputs, "outputs": outputs, "item": item}
        context = Context({**self._facts, **facts}, "local")
        variables = as_variables({**options.get("env_vars", {}), **self._env_vars})
        before = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        token = local_context.set(context)
        local_runs.append(context)
        caller, step_task[0] = step_task[0], task.unmapped
        try:
            yield
        finally:
            step_task[0] = caller
            local_runs.remove(context)
            local_context.reset(token)
            os.environ.update(before)
            for name in variables.keys() - before.keys():
                os.environ.pop(name, None)


def _result(task: TaskTemplate, inputs: dict[str, Any]) -> Any:
    value = task(**inputs)
    if not inspect.iscoroutine(value):
        return value
    if is_in_async_code():  # As in a notebook, where this thread's loop is taken.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, value).result()
    return asyncio.run(value)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(_UTC) if moment.tzinfo else moment.replace(tzinfo=_UTC)
