"""Saves the jobs of a pasted crontab. It only ever adds, so that no job is replaced and none is made to run twice."""

import json
from datetime import datetime
from typing import Any

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.transactions import write_transaction
from schedapp.importers.crontab import CrontabOptions, read_crontab
from schedapp.importers.result import Imported, free_name
from schedapp.models import Job, Trigger
from schedapp.models.job import BROWSER
from schedapp.spec.definitions import DefinitionFile

_WHAT_RUNS = ("shell", "stdin", "user", "queue", "env_vars")


def import_crontab(text: str, options: CrontabOptions, actor: Actor, now: datetime, *, dry_run: bool) -> Imported:
    actor.require(Role.EDITOR)
    found = read_crontab(text, options)
    if dry_run:
        return _only_new(found)
    with write_transaction():
        found = _only_new(found)
        if found.jobs:
            deploy([DefinitionFile.read({"jobs": found.jobs}, BROWSER, "crontab", None)], actor, now, partial=True)
    return found


def _only_new(found: Imported) -> Imported:
    running = {
        _identity(definition, schedule): name
        for name, definition, schedule in Trigger.objects.live().values_list(
            "job__name", "job__revision__definition", "schedule__definition"
        )
    }
    taken = set(Job.objects.values_list("name", flat=True))  # A deleted job's too, whose history is not this one's.
    wanted = taken | {job["name"] for job in found.jobs}
    new = Imported(notices=found.notices)
    for place, job in zip(found.places, found.jobs, strict=True):
        if existing := running.get(_identity(job, job["triggers"][0])):
            new.leave_out(place, f"it is here already, as the job {existing}")
            continue
        if job["name"] in taken:
            job["name"] = free_name(job["name"], wanted)
        new.jobs.append(job)
        new.places.append(place)
    new.notices.sort(key=lambda notice: int(notice.place.split()[1]))
    return new


def _identity(job: dict[str, Any], schedule: dict[str, Any]) -> str:
    """Return a text that is equal for two jobs that run the same thing at the same times."""
    what = [job.get(key) for key in _WHAT_RUNS]
    return json.dumps([what, schedule.get("cron"), schedule.get("timezone", "UTC")], sort_keys=True)
