"""Jobs as the files declare them, in the form in which they are stored."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.models import Job, Pause, Trigger
from schedapp.models.fields import to_json
from schedapp.spec.job import JobSpec
from schedapp.spec.step_kinds import kind_of


@dataclass(frozen=True, slots=True)
class DeclaredJob:
    spec: JobSpec  # As written.
    location: SourceLocation
    resolved: JobSpec  # With its file's folder filled in.
    definition: dict[str, Any]  # Of `resolved`.


def plan_digest_of(steps: list[dict[str, Any]], run_timeout: float | None, team_id: int | None = None) -> str:
    plan = [steps, run_timeout, team_id] if team_id else [steps, run_timeout] if run_timeout else steps
    return hashlib.sha256(to_json(plan).encode()).hexdigest()[:32]


def declared_jobs(deployment: Deployment) -> list[DeclaredJob]:
    jobs = []
    for spec, location in deployment.declared("jobs"):
        resolved, kind = spec, kind_of(vars(spec))
        if location.file.folder and not spec.folder and (kind is None or kind.accepts("folder")):
            resolved = spec.model_copy(update={"folder": location.file.folder})
        jobs.append(DeclaredJob(spec, location, resolved, resolved.definition()))
    return jobs


def maybe_changed(deployment: Deployment, jobs: list[DeclaredJob]) -> list[DeclaredJob]:
    """Leave out the jobs that are plainly stored just as they are declared, so that a redeploy is quick.

    The later stages would find no change in those. Any job that is in doubt is left to them.
    """
    if deployment.only_triggers is not None:  # Looking would cost more than it could save.
        return jobs
    names = [job.spec.name for job in jobs]
    suspended = Pause.objects.filter(job__isnull=False, end=None).values("job")
    rows = Job.objects.live().filter(name__any=names).exclude(pk__in=suspended)
    stored = {row[0]: row[1:] for row in rows.values_list("name", "source", "revision__definition")}
    stored_triggers = defaultdict[str, dict[str, object]](dict)
    columns = ("job__name", "name", "source", "definition", "schedule__name", "schedule__definition")
    concerned = deployment.concerned_triggers(job.spec for job in jobs)
    triggers = Trigger.objects.live().filter(concerned, job__name__any=names)
    for job_name, name, *values in triggers.values_list(*columns):
        stored_triggers[job_name][name] = values
    renamed = {name for job in jobs if job.spec.renamed_from for name in (job.spec.name, job.spec.renamed_from)}

    def is_unchanged(job: DeclaredJob) -> bool:
        name, file = job.spec.name, job.location.file
        # A named schedule or a calendar may be changing under a trigger.
        if name in renamed or file.definitions.exported or any(t.schedule or t.calendar for t in job.spec.triggers):
            return False
        return stored.get(name) == (file.source, job.definition) and stored_triggers[name] == {
            each.name: [file.source, each.without_schedule(), None, each.own_schedule()] for each in job.spec.triggers
        }

    return [job for job in jobs if not is_unchanged(job)]
