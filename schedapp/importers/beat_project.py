"""In a project, each Celery task becomes a job, and each of beat's entries for it becomes a trigger."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from schedapp.importers.beat import Entry, as_beat_sends, config_of, moment_of, name_of, policies_of, timing_of
from schedapp.importers.beat_tables import project_entries
from schedapp.importers.job_keys import external_job
from schedapp.importers.result import Imported, filled, free_name
from schedapp.spec.actions import CeleryConfig
from schedapp.spec.names import check_name
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_datetime, to_instant


@dataclass
class Call:
    """An entry as a trigger."""

    entry: Entry
    trigger: dict[str, Any]
    schedule: ScheduleSpec
    since: datetime  # Beat has sent everything that was due until then.

    @cached_property
    def next_due(self) -> datetime | None:
        """The first time that beat has not sent, which may have passed."""
        after = to_instant(self.since)
        due = self.schedule.timetable(after).next_after(after - self.schedule.fires_once)
        return None if due is None else to_datetime(due)

    def is_owed(self, now: datetime) -> bool:
        return self.entry.enabled and self.next_due is not None and self.next_due <= now

    def first_fire(self, now: datetime) -> datetime | None:
        """Beat sends an overdue entry once, however many times it fell due. So only the last of those times runs."""
        last = self.is_owed(now) and self.schedule.timetable(to_instant(self.since)).last_until(to_instant(now))
        return to_datetime(last) if last else self.next_due


@dataclass
class TaskJob:
    """The calls that send one task in the same way."""

    name: str
    config: dict[str, Any]
    calls: list[Call]

    def written(self) -> dict[str, Any]:
        return {"name": self.name, "connector": {"type": "celery", "config": self.config}}


def read_project(app: dict[str, Any], now: datetime, *, paused: bool, external: bool = False) -> Imported:
    found = Imported()
    for job in task_jobs(found, app, now):
        triggers = [call.trigger | policies_of(call.entry, paused) for call in job.calls]
        if external:
            sent = [as_beat_sends(each, now) for each in triggers]
            found.add(job.name, external_job({"name": job.name, "triggers": sent}))
        else:
            found.add(job.name, job.written() | {"triggers": triggers})
    return found


def task_jobs(found: Imported, app: dict[str, Any], now: datetime, *, catching_up: bool = False) -> list[TaskJob]:
    """`app` is what `discovery.read_celery_app` found."""
    jobs: dict[str, TaskJob] = {}
    trigger_names = defaultdict[str, set[str]](set)  # By task.
    for entry in project_entries(found, app):
        if not (timing := timing_of(found, entry, now, catching_up=catching_up)):
            continue
        try:
            config = CeleryConfig.parse(config_of(found, entry)).written()
            schedule = ScheduleSpec.parse(timing)
            inputs = _take_inputs(config, app["parameters"].get(entry.task, []))
            name = free_name(_kept_name(entry.name), trigger_names[entry.task])
            trigger = filled({"name": name, "description": entry.description, **timing, "inputs": inputs})
            _check_keys(description=entry.description)
        except InvalidInput as error:
            found.leave_out(entry.name, "; ".join(problem.message for problem in error.problems))
            continue
        if entry.task not in app["parameters"]:
            found.warn(entry.name, f"the project has no task {entry.task}, so a worker of another project must have it")
        job = jobs.setdefault(json.dumps(config, sort_keys=True), TaskJob(_kept_name(entry.task), config, []))
        job.calls.append(Call(entry, trigger, schedule, now if schedule.fires_once else _sent_until(entry, now)))
    job_names: set[str] = set()
    for job in sorted(jobs.values(), key=lambda job: -len(job.calls)):
        job.name = free_name(job.name, job_names)
    return sorted(jobs.values(), key=lambda job: job.name)


def _take_inputs(config: dict[str, Any], parameters: list[str]) -> dict[str, Any]:
    """Move the arguments out of `config` if they can all be inputs, which are passed by name."""
    args, kwargs = config.get("args", []), config.get("kwargs", {})
    inputs: dict[str, Any] = dict(zip(parameters, args, strict=False)) | kwargs
    if len(inputs) < len(args) + len(kwargs):
        return {}
    try:
        _check_keys(inputs=inputs)
    except InvalidInput:
        return {}
    for key in ("args", "kwargs"):
        config.pop(key, None)
    return inputs


def _check_keys(**keys: Any) -> None:
    """Raise `InvalidInput` unless a trigger can hold these keys."""
    TriggerSpec.parse({"name": "any", "schedule": "any", **keys})


def _sent_until(entry: Entry, now: datetime) -> datetime:
    start = moment_of(entry.start)
    return min(moment_of(entry.last_run) or (start - timedelta(seconds=1) if start else now), now)


def _kept_name(name: str) -> str:
    """The project's code knows an entry by its name, so that changes only if it must."""
    try:
        return check_name(name)
    except ValueError:
        return name_of(name)
