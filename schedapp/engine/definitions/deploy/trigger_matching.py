"""Matches declared triggers with stored ones, to find which to create, edit and delete."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.following import follow_jobs, run_settings
from schedapp.engine.definitions.deploy.jobs import DeployedJob
from schedapp.engine.definitions.deploy.removal import remove_triggers
from schedapp.engine.definitions.deploy.resources import calendars_of, refuse_past
from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.engine.definitions.deploy.teams import check_can_watch_files
from schedapp.engine.definitions.deploy.triggers import TriggerEdit, apply_edits
from schedapp.models import Event, Job, Schedule, Trigger
from schedapp.models.job import BROWSER, FROM_CODE
from schedapp.models.lookup import triggers_named
from schedapp.spec.events import AFTER
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.trigger import TriggerSpec


def deploy_triggers(deployment: Deployment, jobs: list[DeployedJob]) -> None:
    """Deploy these jobs' triggers, and update any other trigger whose job or schedule changes."""
    concerned = deployment.concerned_triggers(entry.declared.spec for entry in jobs)
    stored: dict[int, dict[str, Trigger]] = defaultdict(dict)
    for trigger in _affected_triggers(deployment, [entry.job for entry in jobs], concerned):
        stored[trigger.job_id][trigger.name] = trigger
    edits, dropped = [], []
    from_code = {name for export in deployment.exports for name in export.from_code}
    for entry in jobs:
        job, spec, location = entry.job, entry.declared.spec, entry.declared.location
        undeclared = stored.pop(job.pk, {})
        for index, declared in enumerate(spec.triggers):
            here = location.at("triggers", index)
            edit = declared_edit(deployment, job, spec, declared, here, undeclared.pop(declared.name, None))
            is_exported_from_code = bool(from_code) and str(edit.trigger) in from_code
            if is_exported_from_code and (edit.before is None or edit.trigger.source == FROM_CODE):
                edit.trigger.source = FROM_CODE
            else:
                edit.trigger.source = _choose_source(deployment, edit, entry, here)
            edits.append(edit)
        for trigger in undeclared.values():
            if trigger.deleted_at:
                continue
            trigger.job = job
            # One with a source of its own, as from the pages or a scheduled job, is not this file's to delete.
            is_this_files = trigger.source == entry.previous_source and job.source == location.file.source
            is_replaced = trigger.source != FROM_CODE if deployment.partial else is_this_files
            if deployment.only_triggers is None and is_replaced:
                dropped.append(trigger)
            else:
                edits.append(_indirect_edit(deployment, trigger, spec, location))
        if entry.changes_parameters:
            _check_others_fit(deployment, entry, concerned)
    elsewhere = [trigger for triggers in stored.values() for trigger in triggers.values() if not trigger.deleted_at]
    their_jobs = Job.objects.select_related("revision").in_bulk({trigger.job_id for trigger in elsewhere})
    for trigger in elsewhere:
        trigger.job = their_jobs[trigger.job_id]
        edits.append(_indirect_edit(deployment, trigger, None, SourceLocation(deployment.files[0])))
    remove_triggers(deployment, dropped)
    apply_edits(deployment, edits, list(deployment.retimed.values()))
    revised = [entry.job.pk for entry in jobs if entry.before and entry.before["revision"] != entry.job.current.number]
    deployment.writes.call(follow_jobs, revised, deployment.actor, deployment.now)


def _affected_triggers(deployment: Deployment, jobs: list[Job], concerned: Q) -> Iterable[Trigger]:
    if deployment.only_triggers is not None and not deployment.retimed:
        return [trigger for job in jobs for trigger in triggers_named(job, deployment.only_triggers)]
    affected = Q(concerned, job__id__any=[job.pk for job in jobs])
    if deployment.retimed:
        affected |= Q(schedule__id__any=list(deployment.retimed))
    return Trigger.objects.filter(affected).select_related("schedule").order_by("id")


def _check_others_fit(deployment: Deployment, entry: DeployedJob, concerned: Q) -> None:
    """Refuse parameters that undeclared triggers do not fit. A second plan, under the lock, checks only new edits."""
    job, spec = entry.job, entry.declared.spec
    others = job.triggers.filter(deleted_at=None, pinned=False).exclude(concerned)
    if job.pk in deployment.checked_jobs:
        others = others.filter(pk__in=Event.objects.filter(id__gt=deployment.last_event).values("trigger"))
    for name, source, definition in others.values_list("name", "source", "definition").iterator():
        try:
            run_settings(spec, definition, "UTC")
        except InvalidInput as error:
            raise _misfit(f"{job}/{name}", source, error, entry.declared.location) from None
    deployment.checked_jobs.add(job.pk)


def _misfit(trigger: str, source: str, error: InvalidInput, location: SourceLocation) -> InvalidInput:
    whence = source if source == FROM_CODE else f"from {source!r}"
    return location.error(f"the trigger {trigger}, {whence}, would no longer fit: {error}")


def declared_edit(
    deployment: Deployment,
    job: Job,
    job_spec: JobSpec | None,
    spec: TriggerSpec,
    location: SourceLocation,
    trigger: Trigger | None,
) -> TriggerEdit:
    """Return the edit that makes the stored `trigger`, or a new one, match `spec`."""
    old = trigger.schedule if trigger and not trigger.deleted_at else None
    if spec.schedule:
        location.require("schedule", spec.schedule, deployment.schedules)
        schedule = deployment.schedules[spec.schedule]
    else:
        definition, calendars = spec.own_schedule(), calendars_of(deployment, spec, location)
        # A deleted trigger's row is never reused: it may be a deleted named schedule's, which others point at too.
        private = old if old and old.name is None else None
        if private and (private.definition, private.calendars) == (definition, calendars):
            schedule = private
        else:  # A new object, since the old one is needed until its due times are accounted for.
            schedule = Schedule(pk=private.pk if private else None, calendars=calendars)
            schedule.set_definition(definition)
    if old is None or old.definition != schedule.definition:
        refuse_past(deployment, schedule.definition, schedule.calendars, location)
    if spec.files:
        check_can_watch_files(job, location)
    is_chained = AFTER in (spec.automation, trigger and trigger.automation)
    edit = TriggerEdit(trigger or Trigger(name=spec.name), spec, spec.without_schedule(), schedule)
    if is_chained:
        deployment.chained.append((edit.trigger, location))
    edit.trigger.job = job
    try:
        edit.fit_to_job(job_spec, deployment.new_revisions)
    except InvalidInput as error:
        raise location.error(error) from None
    return edit


def _indirect_edit(
    deployment: Deployment, trigger: Trigger, job_spec: JobSpec | None, location: SourceLocation
) -> TriggerEdit:
    """Return the edit of a trigger that is not declared here, but whose job or schedule is."""
    spec = TriggerSpec.parse(
        {"name": trigger.name, **trigger.definition} | ({"schedule": "kept"} if trigger.has_clock else {})
    )
    edit = TriggerEdit(trigger, spec, trigger.definition, deployment.retimed.get(trigger.schedule_id, trigger.schedule))
    try:
        edit.fit_to_job(job_spec, deployment.new_revisions)
    except InvalidInput as error:
        raise _misfit(str(trigger), trigger.source, error, location) from None
    return edit


def _choose_source(deployment: Deployment, edit: TriggerEdit, entry: DeployedJob, location: SourceLocation) -> str:
    """A trigger belongs to whatever made it, and only that deploys changes to it."""
    trigger, job = edit.trigger, entry.job
    is_changed = edit.before is None or edit.before["definition"] != trigger.written()
    has_own_source = edit.before and trigger.source != entry.previous_source and not deployment.take_over
    # One that was tried out in the pages, and then written into its job's file just as it is, joins that file.
    joins_file = trigger.source == BROWSER and job.source == location.file.source and not is_changed
    if deployment.partial:
        source = trigger.source if edit.before else deployment.new_source
    else:
        source = trigger.source if has_own_source and not joins_file else job.source
    if is_changed and source == job.source:
        deployment.check_owner(job.name, source, location)
    elif is_changed and not deployment.partial:
        deployment.check_owner(str(trigger), source, location)
    return source
