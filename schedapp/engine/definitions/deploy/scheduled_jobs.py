"""A LOC scheduled job is a trigger on each of some jobs, with a source of its own so that it outlives theirs."""

from collections import Counter

from schedapp.engine.access import Role
from schedapp.engine.definitions.deploy.chains import deploy_chains
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.removal import remove_triggers
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.trigger_matching import declared_edit
from schedapp.engine.definitions.deploy.triggers import TriggerEdit, apply_edits
from schedapp.models import Trigger
from schedapp.models.lookup import find_job, find_schedule
from schedapp.spec.files.loc import ScheduledJob
from schedapp.spec.problems import InvalidInput, NotFound
from schedapp.spec.trigger import TriggerSpec


def deploy_scheduled_jobs(deployment: Deployment) -> None:
    """Call this once the jobs and schedules are saved, since it looks them up."""
    seen: dict[str, str] = {}
    for file in deployment.files:
        if isinstance(scheduled := file.loc, ScheduledJob):
            location = SourceLocation(file)
            if scheduled.name in seen:
                raise location.error(f"{scheduled.name!r} is also declared in {seen[scheduled.name]}; keep one", "name")
            seen[scheduled.name] = file.name or file.source
            edits = _edits_for(deployment, scheduled, location)
            owned = Trigger.objects.live().filter(source=scheduled.source).select_related("job", "schedule")
            kept = {edit.trigger.pk for edit in edits}
            remove_triggers(deployment, [trigger for trigger in owned if trigger.pk not in kept])
            apply_edits(deployment, edits, [])
            deploy_chains(deployment, [])  # It may have taken over a trigger that had an `after`.
            deployment.writes.flush()


def _edits_for(deployment: Deployment, scheduled: ScheduledJob, location: SourceLocation) -> list[TriggerEdit]:
    try:
        schedule = find_schedule(scheduled.schedule)
    except NotFound as error:
        raise location.error(f"{error}; `schedapp schedules list` shows the ids", "scheduleId") from None
    edits, uses = [], Counter[int]()
    for index, process in enumerate(scheduled.processes):
        here = location.at("dataProcessPids", index)
        try:
            job = find_job(process.pid)
            deployment.actor.require_over(Role.EDITOR, job)
            uses[job.pk] += 1  # One job can be listed at several revisions.
            name = scheduled.name if uses[job.pk] == 1 else f"{scheduled.name}-{uses[job.pk]}"
            written = {"name": name, "description": scheduled.description, "schedule": schedule.name}
            spec = TriggerSpec.parse(written | {"revision": process.revision})
        except (NotFound, InvalidInput) as error:
            raise here.error(str(error), "pid") from None
        trigger = job.triggers.filter(name=name).first()
        if trigger and not trigger.deleted_at and trigger.source != scheduled.source and not deployment.take_over:
            raise location.error(f"{job} already has a trigger {name!r}; choose another name, or --take-over", "name")
        edit = declared_edit(deployment, job, None, spec, here, trigger)
        edit.trigger.source = scheduled.source
        edits.append(edit)
    return edits
