"""Deploys triggers. A schedule edit applies from now on; any other edit leaves the next fire where it was."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from schedapp.engine.cursor import CURSOR_FIELDS, activate, retime, runs_due_at_once, set_next_fire
from schedapp.engine.deploy.changes import Action, Deployment, Place, trigger_state
from schedapp.engine.deploy.declared import DeclaredTrigger
from schedapp.engine.deploy.jobs import DeployedJob
from schedapp.engine.deploy.removal import remove_triggers
from schedapp.engine.deploy.shared import Shared, refuse_past
from schedapp.engine.fire import bring_up_to_date
from schedapp.models import Job, Schedule, Trigger, sql
from schedapp.models.bulk import create_all
from schedapp.models.fields import SECOND, to_micros
from schedapp.spec.exported import Exported
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.spec.schedule import KINDS
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant

_SETTINGS = ("source", "definition", "revision_id", "missed", "overlap", "max_late", "jitter", "labels", "run_settings")
_FIELDS = (*(name.removesuffix("_id") for name in _SETTINGS), "schedule", "deleted_at", *CURSOR_FIELDS)
_OVERRIDES = ("env_vars", "queue", "interruptible", "overwrite_cache", "annotations", "custom_context")


@dataclass(slots=True)
class Edit:
    trigger: Trigger
    declared: DeclaredTrigger
    job_spec: JobSpec | None  # Unset if the job is not part of this deploy.
    source: str
    schedule: Schedule
    before: dict[str, Any] | None  # Unset if it is new.
    fires_used: int

    @property
    def is_retimed(self) -> bool:
        if self.before is None:
            return False
        old = self.before["timing"]
        return not old or (old["schedule"], old["calendars"]) != (self.schedule.definition, self.schedule.calendars)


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
            # One with a source of its own, as from a scheduled job, is not this file's to delete.
            if deployment.partial or (trigger.source, job.source) == (entry.previous_source, place.file.source):
                dropped.append(trigger)
            else:
                edits.append(_followed(trigger, spec, place, shared))
    elsewhere = [trigger for triggers in existing.values() for trigger in triggers.values() if not trigger.deleted_at]
    edits += [_followed(trigger, None, Place(deployment.files[0], ()), shared) for trigger in elsewhere]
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
            schedule = Schedule(pk=schedule.pk if schedule else None, definition=declared.schedule, calendars=calendars)
    elif spec.schedule in shared.schedules:
        schedule = shared.schedules[spec.schedule]
    else:
        advice = did_you_mean(spec.schedule, list(shared.schedules)) or "; declare it under schedules"
        raise place.refuse(f"there is no schedule {spec.schedule!r}{advice}", "schedule")
    if before is None or trigger.schedule.definition != schedule.definition:
        refuse_past(deployment, schedule.definition, schedule.calendars, place)
    return Edit(trigger, declared, job_spec, job.source, schedule, before, trigger.fire_count)


def _settle_source(deployment: Deployment, edit: Edit, entry: DeployedJob) -> None:
    """A trigger has its job's source, unless it came with its own. Only its owner changes it."""
    is_changed = edit.before is None or edit.before["definition"] != edit.declared.written()
    if edit.before and edit.trigger.source != entry.previous_source and not deployment.take_over:
        edit.source = edit.trigger.source
    if is_changed and edit.source == entry.job.source:
        deployment.check_owner(entry.job.name, edit.source, entry.declared.place)
    elif is_changed and not deployment.partial:
        deployment.check_owner(str(edit.trigger), edit.source, edit.declared.place)


def _followed(trigger: Trigger, job_spec: JobSpec | None, place: Place, shared: Shared) -> Edit:
    """A trigger that is not declared here, but whose job or schedule is."""
    schedule = shared.retimed.get(trigger.schedule_id, trigger.schedule)
    spec = TriggerSpec.parse({"name": trigger.name, "schedule": "kept", **trigger.definition})
    declared = DeclaredTrigger(spec, place, trigger.definition, {}, is_elsewhere=True)
    return Edit(trigger, declared, job_spec, trigger.source, schedule, trigger_state(trigger), trigger.fire_count)


def apply_edits(deployment: Deployment, edits: list[Edit], retimed: list[Schedule]) -> None:
    _close_old_schedules(deployment, [edit for edit in edits if edit.is_retimed])
    inactive = {name for file in deployment.files for name in (file.definitions.exported or Exported()).inactive}
    _save(deployment, [edit for edit in edits if _apply(deployment, edit, inactive)], retimed)


def _close_old_schedules(deployment: Deployment, edits: list[Edit]) -> None:
    pending = [
        edit.trigger for edit in edits if edit.trigger.next_due_at and edit.trigger.next_due_at <= deployment.now
    ]
    bring_up_to_date([trigger.pk for trigger in pending], to_micros(deployment.now), closing=True)
    moved = Trigger.objects.only(*CURSOR_FIELDS).in_bulk([trigger.pk for trigger in pending])
    for trigger in pending:
        for name in CURSOR_FIELDS:
            setattr(trigger, name, getattr(moved[trigger.pk], name))


def _apply(deployment: Deployment, edit: Edit, inactive: set[str]) -> bool:
    """Change the trigger object. Returns whether that changed anything."""
    trigger, declared, now = edit.trigger, edit.declared, deployment.now
    old_settings = edit.before and [trigger.schedule_id, *(getattr(trigger, name) for name in _SETTINGS)]
    old_schedule = trigger.schedule.definition if edit.before else {}
    trigger.schedule, trigger.source, trigger.definition = edit.schedule, edit.source, declared.definition
    try:
        work_out_settings(trigger, declared.spec, edit.job_spec, old_schedule)
    except InvalidInput as error:
        cause = f"the trigger {trigger}, from {trigger.source!r}, would no longer fit: {error}"
        raise declared.place.refuse(cause if declared.is_elsewhere else error) from None
    if edit.before is None:
        trigger.deleted_at, trigger.anchor, trigger.skips_in_a_row = None, None, 0
        if declared.spec.auto_activate and str(trigger) not in inactive:
            activate(trigger, now)
    elif edit.is_retimed and trigger.anchor is not None:
        move_cursor(trigger, old_schedule, now)
    elif not edit.is_retimed:
        trigger.catching_up = False  # A policy may have changed; the scheduler looks again.
        set_next_fire(trigger)
        return old_settings != [edit.schedule.pk, *(getattr(trigger, name) for name in _SETTINGS)]
    return True


def move_cursor(trigger: Trigger, old_schedule: dict[str, Any], now: datetime) -> None:
    """For an activated trigger that has just been given a new schedule. Changes only the object."""
    if any(old_schedule.get(key) != trigger.schedule.definition.get(key) for key in (*KINDS, "start")):
        trigger.anchor = to_instant(now)
    if "max_fires" not in old_schedule:
        trigger.fire_count = 0
    retime(trigger, now)


def work_out_settings(
    trigger: Trigger, spec: TriggerSpec, job_spec: JobSpec | None, old_schedule: Mapping[str, Any] = {}
) -> None:
    """`old_schedule` is empty for a new trigger."""
    job = trigger.job
    if spec.revision is None:
        trigger.revision = job.current
    elif pinned := job.revisions.filter(number=spec.revision).first():
        trigger.revision, job_spec = pinned, None
    else:
        raise InvalidInput(f"{job} has no revision {spec.revision}; its latest is {job.current.number}", "revision")
    job_spec = job_spec or trigger.revision.spec()
    schedule = trigger.timing().spec
    trigger.missed = spec.missed
    trigger.overlap = spec.overlap or ("wait" if spec.missed == "all" else "skip")
    trigger.max_late = round(spec.max_late * SECOND) if spec.max_late else None
    # Drawn again only when the jitter changes, so that no rename moves it.
    if not old_schedule or old_schedule.get("jitter") != trigger.schedule.definition.get("jitter"):
        trigger.jitter = zlib.crc32(f"{job.uuid}/{trigger.name}".encode()) % (int(schedule.jitter) + 1) * SECOND
    trigger.labels = job_spec.labels | spec.labels
    settings = {key: trigger.definition[key] for key in _OVERRIDES if key in trigger.definition}
    own = {
        "inputs": job_spec.fit(spec.inputs, spec.trigger_time_input_key),
        "time_input": spec.trigger_time_input_key,
        "timezone": schedule.timezone != "UTC" and schedule.timezone,
    }
    trigger.run_settings = settings | {key: value for key, value in own.items() if value}


def _save(deployment: Deployment, edits: list[Edit], retimed: list[Schedule]) -> None:
    private = [edit.schedule for edit in edits if edit.schedule.name is None]
    sql.save_fields(retimed + [schedule for schedule in private if schedule.pk], ("definition", "calendars"))
    create_all([schedule for schedule in private if not schedule.pk])
    for edit in edits:
        edit.trigger.schedule = edit.schedule
    sql.save_fields([edit.trigger for edit in edits if edit.trigger.pk], _FIELDS)
    create_all([edit.trigger for edit in edits if not edit.trigger.pk])
    edited_jobs = set()
    for edit in edits:
        trigger, after = edit.trigger, trigger_state(edit.trigger)
        if after != edit.before:
            at_once = runs_due_at_once(trigger, deployment.now) if edit.is_retimed or not edit.before else 0
            action: Action = "updated" if edit.before else "created"
            effects = {"starts_at_once": at_once, "next_fire_at": trigger.next_fire_at, "fires_used": edit.fires_used}
            deployment.note(trigger, action, edit.before, after, **effects)
            edited_jobs.add(trigger.job_id)
    sql.query("UPDATE schedapp_job SET version = version + 1 WHERE id IN ?", list(edited_jobs))
