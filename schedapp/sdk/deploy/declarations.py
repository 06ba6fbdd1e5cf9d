"""Writes tasks and jobs as the plain data that a YAML file would hold."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
from functools import cache
from typing import Any

from schedapp.runner.values import plain
from schedapp.sdk.annotations import describe
from schedapp.sdk.approval import Approval
from schedapp.sdk.deploy.syntax import statements
from schedapp.sdk.environment import Job, attribute_for, declared
from schedapp.sdk.flow import Flow, loose_flows, name_in, source_of
from schedapp.sdk.options import NO_DEFAULT, Origin, laid_over
from schedapp.sdk.task import FunctionTask, TaskTemplate
from schedapp.sdk.trigger import Trigger

_JOB_KEYS = ("description", "renamed_from", "labels", "inputs", "max_active_runs", "run_timeout", "alerts")


class Refused(Exception):
    def __init__(self, message: str, origin: Origin) -> None:
        super().__init__(message)
        self.origin = origin


def jobs_of(modules: list[str]) -> list[TaskTemplate | Job]:
    """Return what these modules declared. A task that is a step is a job of its own too only if it has triggers."""
    named = [each for each in declared if isinstance(each, Job) and each.origin.module in modules]
    loose = [_unnamed_job(flow) for flow in _connected([flow for flow in loose_flows if flow.origin.module in modules])]
    steps = {task.unmapped for job in named for task in job.flow.needs if not task.triggers}
    steps.update(task.unmapped for job in loose for task in job.flow.needs)
    tasks = [each for each in declared if isinstance(each, TaskTemplate) and each.origin.module in modules]
    return [*(task for task in tasks if task not in steps), *named, *loose]


def _connected(flows: list[Flow]) -> list[Flow]:
    """Return one flow for each group that shares tasks, with the origin of its last."""
    holders: dict[TaskTemplate, list[int]] = {}
    for index, flow in enumerate(flows):
        for task in flow.needs:
            holders.setdefault(task, []).append(index)
    groups, seen = [], set()
    for index in range(len(flows)):
        members, waiting = [], [index]
        while waiting:
            if (member := waiting.pop()) not in seen:
                seen.add(member)
                members.append(member)
                waiting += [other for task in flows[member].needs for other in holders.pop(task, ())]
        if members:
            groups.append(Flow.of([flows[member] for member in sorted(members)]))
            groups[-1].origin = flows[max(members)].origin
    return groups


def _unnamed_job(flow: Flow) -> Job:
    """Make a job of tasks joined outside `env.job`, with the first one's name and the triggers of all."""
    first = next((task for task, needs in flow.needs.items() if not needs), next(iter(flow.needs)))
    if first.environment is None:
        raise Refused("name this job, as in env.job('nightly', a >> b)", flow.origin)
    job = Job(first.environment, first.name, flow, [trigger for task in flow.needs for trigger in task.triggers], {})
    job.origin = flow.origin
    return job


class Writer:
    def __init__(self, modules: list[str], not_for_connectors: list[str]) -> None:
        self._not_for_connectors = set(not_for_connectors)
        # For each object that a module has a name for: that name, by module.
        self._names: dict[int, dict[str, str]] = {}
        for module in modules:
            for name, value in list(vars(sys.modules[module]).items()):
                self._names.setdefault(id(value), {}).setdefault(module, name)

    def job(self, job: TaskTemplate | Job) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the job's definition, and the file and line of it and of its triggers and steps."""
        for trigger in job.triggers:
            if not isinstance(trigger, Trigger):
                raise Refused(f"{job.name}: triggers holds {trigger!r}; give Trigger(name, Cron(...))", job.origin)
        origins: dict[str, Any] = {
            "job": job.origin.location,
            "triggers": [each._origin.location for each in job.triggers],
        }
        if isinstance(job, Job):
            written = self._several_steps(job)
            origins["steps"] = [task.origin.location for task in job.flow.needs]
        else:
            summary = inspect.cleandoc(vars(job).get("__doc__") or "").partition("\n\n")[0].replace("\n", " ")
            written = self._step(job, job.all_options)
            if summary and "description" not in job.options:
                written["description"] = summary
            written["parameters"] = _parameters({job: []}, {job: _list_of(written)})
        try:
            return plain({**written, "name": job.name, "triggers": [each.written() for each in job.triggers]}), origins
        except TypeError as error:
            raise Refused(f"{job.name}: {error}", job.origin) from None

    def _several_steps(self, job: Job) -> dict[str, Any]:
        shared, steps, sources = dict(job.environment.options), [], {}
        for task, needs in job.flow.needs.items():
            shared = laid_over(shared, {key: value for key, value in task.options.items() if key in _JOB_KEYS})
            step = {key: value for key, value in self._step(task, job.options_of(task)).items() if key not in _JOB_KEYS}
            try:
                source = source_of(task, needs, step)
            except ValueError as error:
                raise Refused(str(error), job.origin) from None
            if source is not None:
                step["for_each"] = source
            sources[task] = _list_of(step)
            steps.append({**step, "name": task.step_name, "needs": [need.step_name for need in needs]})
        shared = {key: value for key, value in laid_over(shared, job.options).items() if key in _JOB_KEYS}
        return {**shared, "steps": steps, "parameters": _parameters(job.flow.needs, sources)}

    def _step(self, task: TaskTemplate, options: dict[str, Any]) -> dict[str, Any]:
        if isinstance(task, Approval):
            return {**{key: value for key, value in options.items() if key in _JOB_KEYS}, **task.written()}
        if not hasattr(task, "connector_step"):
            return {**options, "python": self._address(task.unmapped)}
        unsuited = self._not_for_connectors - task.options.keys()  # Its own are kept, for the deploy to refuse.
        kept = {key: value for key, value in options.items() if key not in unsuited}
        return {**kept, "connector": {**task.connector_step(), "task": self._address(task.unmapped)}}

    def _address(self, task: TaskTemplate) -> str:
        """Return the `module:name` at which a worker finds the task."""
        home, names = task.origin.module, self._names.get(id(task), {})
        if names:
            module = home if home in names else next(iter(names))
            return f"{module}:{names[module]}"
        if task.environment and (variable := self._names.get(id(task.environment), {}).get(home)):
            return f"{home}:{variable}.by_name.{attribute_for(task)}"
        raise Refused(f"a worker could not find {task.name}; assign it to a variable of its module", task.origin)


def _parameters(
    steps: dict[TaskTemplate, list[TaskTemplate]], sources: dict[TaskTemplate, Any]
) -> list[dict[str, Any]]:
    """Return the parameters of every step, apart from those that take an item or the output of a step that it needs.

    `sources` has each step's `for_each`. An input that one names is a parameter too.
    """
    found: dict[str, dict[str, Any]] = {}
    for task, needs in steps.items():
        literals = _literal_defaults(task)
        for name, (kind, default) in task.interface.inputs.items():
            if sources[task] in (name, {"input": name}):
                raise Refused(f"{task.name}: an item is not given the whole list, so remove {name}", task.origin)
            if any(need.step_name == name for need in needs) or (name == "item" and sources[task] is not None):
                continue
            own = {"name": name, **describe(kind), **({"nullable": True} if default is None else {})}
            if default is NO_DEFAULT:
                own["required"] = True
            elif name in literals:
                own["default"] = default
            found[name] = _agreed(found[name], own, task) if name in found else own
    for source in sources.values():
        if (named := name_in(source)) and all(task.step_name != source for task in steps):
            found.setdefault(named, {"name": named, **describe(list), "required": True})
    return list(found.values())


def _list_of(step: dict[str, Any]) -> Any:
    """Return what gives the step its `item`, if anything does. Only a server can list the workers."""
    return step.get("for_each", [] if step.get("on_each_worker") else None)


def _agreed(earlier: dict[str, Any], own: dict[str, Any], task: TaskTemplate) -> dict[str, Any]:
    kinds = {each["type"] for each in (earlier, own) if "type" in each}
    if len(kinds) > 1:
        message = f"{task.name}: {own['name']} is {own['type']} here and {earlier['type']} in another step; rename one"
        raise Refused(message, task.origin)
    agreed = {**earlier, **own}
    for key in ("default", "nullable"):
        if earlier.get(key) != own.get(key):
            agreed.pop(key, None)
    return agreed


def _literal_defaults(task: TaskTemplate) -> set[str]:
    """Return the parameters whose defaults are literals. A computed default is left for the worker to work out."""
    if not isinstance(task, FunctionTask):
        return set(task.interface.inputs)
    code = getattr(inspect.unwrap(task.func), "__code__", None)
    if code and getattr(code, "co_posonlyargcount", 0):
        raise Refused(f"{task.name}: inputs are given by name, so remove the / from its parameters", task.origin)
    has_defaults = any(default is not NO_DEFAULT for _, default in task.interface.inputs.values())
    return _literals_in(code.co_filename).get(code.co_firstlineno, set()) if code and has_defaults else set()


@cache
def _literals_in(file: str) -> dict[int, set[str]]:
    """Return the parameters with literal defaults, by the first line of their function."""
    found = {}
    for node in statements(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            given = node.args
            pairs = [*zip(given.args[::-1], given.defaults[::-1]), *zip(given.kwonlyargs, given.kw_defaults)]  # noqa: B905
            found[min(each.lineno for each in (node, *node.decorator_list))] = {
                parameter.arg
                for parameter, default in pairs
                if default and not any(isinstance(part, ast.Name) for part in ast.walk(default))
            }
    return found
