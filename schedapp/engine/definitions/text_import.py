"""Saves the jobs of a pasted file. It only ever adds, so that no job is replaced and none is made to run twice."""

import json
import re
from collections import defaultdict
from datetime import datetime
from typing import Any

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.transactions import write_transaction
from schedapp.importers.files import read_text
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported, free_name, schedule_of
from schedapp.importers.sources import Source
from schedapp.models import Job, Trigger
from schedapp.models.job import BROWSER
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.job import JobSpec
from schedapp.spec.schedule import KINDS

_WHAT_RUNS = (
    "shell",
    "args",
    "entrypoint",
    "stdin",
    "user",
    "queue",
    "env_vars",
    "image",
    "steps",
    "connector",
    "secrets",
    "env_file",
)


def import_text(
    text: str, options: ImportOptions, actor: Actor, now: datetime, *, dry_run: bool, kind: str | None = None
) -> tuple[Source, Imported]:
    actor.require_anywhere(Role.EDITOR)  # The deploy asks for the role in the jobs' own team.
    source, found = read_text(text, kind, options, now)
    if dry_run:
        return source, _only_new(found, actor)
    with write_transaction():
        found = _only_new(found, actor)
        if found.jobs:
            deploy([DefinitionFile.read({"jobs": found.jobs}, BROWSER, source.key, None)], actor, now, partial=True)
    return source, found


def _only_new(found: Imported, actor: Actor) -> Imported:
    here: dict[str, str] = {}
    by_name = defaultdict[str, list[tuple[str, bool]]](list)
    columns = ("job__name", "job__team_id", "job__external", "job__revision__definition", "schedule__definition")
    for name, team_id, is_external, definition, schedule in Trigger.objects.live().values_list(*columns):
        by_name[_identity(_stem(name), schedule)].append((name, is_external))
        if not is_external and actor.role_in(team_id) >= Role.VIEWER:  # A match would give a team's command away.
            here[_identity(_what_runs(definition), schedule)] = name
    taken = set(Job.objects.values_list("name", flat=True))  # A deleted job's too, whose history is not this one's.
    wanted = taken | {job["name"] for job in found.jobs}
    new = Imported(notices=found.notices)
    for place, job in zip(found.places, found.jobs, strict=True):
        schedule, is_external = schedule_of(job["triggers"][0]).own_schedule(), "external" in job
        # An external job has no command to be known by, so its name stands in for that.
        namesakes = by_name[_identity(_stem(job["name"]), schedule)]
        namesake = next((each for each in namesakes if is_external or each[1]), None)
        if not is_external and (existing := here.get(_identity(_what_runs(JobSpec.parse(job).written()), schedule))):
            new.leave_out(place, f"it is here already, as the job {existing}")
        elif namesake:
            namesakes.remove(namesake)
            advice = "" if is_external else "; that is external, so to run it here, give it its steps"
            new.leave_out(place, f"it is here already, as the job {namesake[0]}{advice}")
        else:
            job["name"] = free_name(job["name"], wanted) if job["name"] in taken else job["name"]
            new.jobs.append(job)
            new.places.append(place)
    new.sort_notices()
    return new


def _stem(name: str) -> str:
    """Return the name without the numbers that an import may have put after it."""
    return re.sub(r"(-\d+)+$", "", name)


def _what_runs(job: dict[str, Any]) -> list[Any]:
    return [job.get(key) for key in _WHAT_RUNS]


def _identity(what: object, schedule: dict[str, Any] | None) -> str:
    """Return a text that is equal for the same thing at the same times."""
    times = [(schedule or {}).get(key) for key in KINDS]
    return json.dumps([what, times, (schedule or {}).get("timezone", "UTC")], sort_keys=True)
