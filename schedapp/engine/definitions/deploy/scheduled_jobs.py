"""Deploys LOC's scheduled jobs: a trigger on each of some jobs, with a source of its own so that it outlives theirs."""

from collections import Counter
from collections.abc import Collection, Iterable

from django.db.models import QuerySet

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation
from schedapp.engine.definitions.deploy.declared import DeclaredTrigger
from schedapp.engine.definitions.deploy.origins import scheduled_jobs_from
from schedapp.engine.definitions.deploy.removal import remove_triggers
from schedapp.engine.definitions.deploy.resources import Shared
from schedapp.engine.definitions.deploy.trigger_matching import declared_edit
from schedapp.engine.definitions.deploy.triggers import Edit, apply_edits
from schedapp.models import Trigger
from schedapp.models.lookup import find_job, find_schedule
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.files.loc import ScheduledJob
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.spec.trigger import TriggerSpec


def deploy_scheduled_jobs(deployment: Deployment, shared: Shared) -> None:
    seen: dict[str, str] = {}
    for file in deployment.files:
        if isinstance(scheduled := file.loc, ScheduledJob):
            place = SourceLocation(file, ())
            if scheduled.name in seen:
                raise place.refuse(f"{scheduled.name!r} is also declared in {seen[scheduled.name]}; keep one", "name")
            seen[scheduled.name] = file.name or file.source
            edits = _edits(deployment, scheduled, place, shared)
            owned = Trigger.objects.live().filter(source=scheduled.source).select_related("job", "schedule")
            kept = {edit.trigger.pk for edit in edits}
            remove_triggers(deployment, [trigger for trigger in owned if trigger.pk not in kept])
            apply_edits(deployment, edits, [])


def undeclared_triggers(sources: Collection[str], files: Iterable[DefinitionFile]) -> QuerySet[Trigger]:
    """Those of the scheduled jobs that came from these sources, and that none of these files declares."""
    gone = scheduled_jobs_from(sources) - {file.loc.source for file in files if isinstance(file.loc, ScheduledJob)}
    return Trigger.objects.live().filter(source__in=gone).select_related("job", "schedule").order_by("id")


def _edits(deployment: Deployment, scheduled: ScheduledJob, place: SourceLocation, shared: Shared) -> list[Edit]:
    try:
        schedule = find_schedule(scheduled.schedule)
    except NotFound as error:
        raise place.refuse(f"{error}; `schedapp schedules list` shows the ids", "scheduleId") from None
    edits, uses = [], Counter[int]()
    for index, process in enumerate(scheduled.processes):
        here = place.at("dataProcessPids", index)
        try:
            job = find_job(process.pid)
            uses[job.pk] += 1  # One job can be listed at several revisions.
            name = scheduled.name if uses[job.pk] == 1 else f"{scheduled.name}-{uses[job.pk]}"
            written = {"name": name, "description": scheduled.description, "schedule": schedule.name}
            spec = TriggerSpec.parse(written | {"revision": process.revision})
        except (NotFound, InvalidInput) as error:
            raise here.refuse(str(error), "pid") from None
        trigger = job.triggers.filter(name=name).first()
        if trigger and not trigger.deleted_at and trigger.source != scheduled.source and not deployment.take_over:
            raise place.refuse(f"{job} already has a trigger {name!r}; choose another name, or --take-over", "name")
        edits.append(declared_edit(deployment, job, None, DeclaredTrigger.of(spec, here), trigger, shared))
        edits[-1].source = scheduled.source
    return edits
