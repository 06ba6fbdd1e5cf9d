"""Matches declared triggers with stored ones, to find which to create, edit and delete."""

from collections import defaultdict

from schedapp.engine.definitions.deploy.changes import Deployment, SourceLocation, trigger_state
from schedapp.engine.definitions.deploy.declared import DeclaredTrigger
from schedapp.engine.definitions.deploy.jobs import DeployedJob
from schedapp.engine.definitions.deploy.removal import remove_triggers
from schedapp.engine.definitions.deploy.resources import Shared, refuse_past
from schedapp.engine.definitions.deploy.triggers import Edit, apply_edits
from schedapp.models import Job, Schedule, Trigger, sql
from schedapp.models.job import BROWSER
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import did_you_mean
from schedapp.spec.trigger import TriggerSpec


def deploy_triggers(deployment: Deployment, jobs: list[DeployedJob], shared: Shared) -> None:
    existing: dict[int, dict[str, Trigger]] = defaultdict(dict)
    statement = "SELECT id FROM schedapp_trigger WHERE job_id IN ? OR schedule_id IN ?"
    keys = [key for (key,) in sql.query(statement, [entry.job.pk for entry in jobs], list(shared.retimed))]
    for trigger in Trigger.objects.select_related("schedule").in_bulk(keys).values():
        existing[trigger.job_id][trigger.name] = trigger
    edits, dropped = [], []
    for entry in jobs:
        job, spec, place = entry.job, entry.declared.spec, entry.declared.place
        others = existing.pop(job.pk, {})
        for declared in entry.declared.triggers:
            edits.append(declared_edit(deployment, job, spec, declared, others.pop(declared.spec.name, None), shared))
            _settle_source(deployment, edits[-1], entry)
        for trigger in (trigger for trigger in others.values() if not trigger.deleted_at):
            trigger.job = job
            # One with a source of its own, as from the pages or a scheduled job, is not this file's to delete.
            if deployment.partial or (trigger.source, job.source) == (entry.previous_source, place.file.source):
                dropped.append(trigger)
            else:
                edits.append(_followed(trigger, spec, place, shared))
    elsewhere = [trigger for triggers in existing.values() for trigger in triggers.values() if not trigger.deleted_at]
    their_jobs = Job.objects.select_related("revision").in_bulk({trigger.job_id for trigger in elsewhere})
    for trigger in elsewhere:
        trigger.job = their_jobs[trigger.job_id]
    edits += [_followed(trigger, None, SourceLocation(deployment.files[0], ()), shared) for trigger in elsewhere]
    remove_triggers(deployment, dropped)
    apply_edits(deployment, edits, list(shared.retimed.values()))


def declared_edit(
    deployment: Deployment,
    job: Job,
    job_spec: JobSpec | None,
    declared: DeclaredTrigger,
    trigger: Trigger | None,
    shared: Shared,
) -> Edit:
    spec, place = declared.spec, declared.place
    trigger = trigger or Trigger(name=spec.name)
    trigger.job = job
    before = trigger_state(trigger) if trigger.pk and not trigger.deleted_at else None
    if spec.schedule is None:
        calendars = shared.calendars_of(spec, place)
        # A deleted trigger's row is never reused: it may be a deleted named schedule's, which others point at too.
        schedule = trigger.schedule if before and trigger.schedule.name is None else None
        if schedule is None or (schedule.definition, schedule.calendars) != (declared.schedule, calendars):
            # This object takes the row's place once the old due times are accounted for.
            schedule = Schedule(pk=schedule.pk if schedule else None, calendars=calendars)
            schedule.set_definition(declared.schedule)
    elif spec.schedule in shared.schedules:
        schedule = shared.schedules[spec.schedule]
    else:
        advice = did_you_mean(spec.schedule, list(shared.schedules)) or "; declare it under schedules"
        raise place.refuse(f"there is no schedule {spec.schedule!r}{advice}", "schedule")
    if before is None or trigger.schedule.definition != schedule.definition:
        refuse_past(deployment, schedule.definition, schedule.calendars, place)
    old_schedule = trigger.schedule.definition if before else {}
    return Edit(trigger, declared, job_spec, job.source, schedule, before, trigger.fire_count, old_schedule)


def _settle_source(deployment: Deployment, edit: Edit, entry: DeployedJob) -> None:
    """A trigger belongs to whatever made it, and only that deploys changes to it."""
    is_changed = edit.before is None or edit.before["definition"] != edit.declared.written()
    is_own_file = not deployment.partial and entry.job.source == entry.declared.place.file.source
    if deployment.partial:
        edit.source = edit.trigger.source if edit.before else BROWSER
    elif edit.before and edit.trigger.source != entry.previous_source and not deployment.take_over:
        # One that was tried out in the pages, and then written into its job's file just as it is, joins that file.
        joins_file = is_own_file and edit.trigger.source == BROWSER and not is_changed
        edit.source = edit.source if joins_file else edit.trigger.source
    if is_changed and edit.source == entry.job.source:
        deployment.check_owner(entry.job.name, edit.source, entry.declared.place)
    elif is_changed and not deployment.partial:
        deployment.check_owner(str(edit.trigger), edit.source, edit.declared.place)


def _followed(trigger: Trigger, job_spec: JobSpec | None, place: SourceLocation, shared: Shared) -> Edit:
    """A trigger that is not declared here, but whose job or schedule is."""
    schedule = shared.retimed.get(trigger.schedule_id, trigger.schedule)
    spec = TriggerSpec.parse({"name": trigger.name, "schedule": "kept", **trigger.definition})
    declared = DeclaredTrigger(spec, place, trigger.definition, {}, is_elsewhere=True)
    before, old_schedule = trigger_state(trigger), trigger.schedule.definition
    return Edit(trigger, declared, job_spec, trigger.source, schedule, before, trigger.fire_count, old_schedule)
