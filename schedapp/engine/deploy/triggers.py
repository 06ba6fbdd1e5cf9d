"""Deploys triggers. A schedule edit applies from now on; any other edit leaves the next fire where it was."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from schedapp.engine.cursor import CURSOR_FIELDS, activate, retime, runs_due_at_once, set_next_fire
from schedapp.engine.deploy.changes import Action, Deployment, Place, trigger_state
from schedapp.engine.deploy.jobs import DeployedJob
from schedapp.engine.deploy.removal import remove_triggers
from schedapp.engine.deploy.shared import Shared, refuse_past
from schedapp.engine.fire import bring_up_to_date
from schedapp.models import Schedule, Trigger, sql
from schedapp.models.fields import SECOND, to_micros
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput, did_you_mean
from schedapp.spec.schedule import KINDS
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant

_SETTINGS = ("source", "definition", "revision_id", "missed", "overlap", "max_late", "jitter", "labels", "run_settings")
_FIELDS = (*(name.removesuffix("_id") for name in _SETTINGS), "schedule", "deleted_at", *CURSOR_FIELDS)
_OVERRIDES = ("env_vars", "queue", "interruptible", "overwrite_cache", "annotations", "custom_context")


@dataclass
class _Edit:
    trigger: Trigger
    spec: TriggerSpec
    job_spec: JobSpec | None  # Unset if the job is not part of this deploy.
    place: Place
    source: str
    schedule: Schedule
    before: dict[str, Any] | None  # Unset if it is new.

    @property
    def is_retimed(self) -> bool:
        old = self.before and self.before["timing"]
        is_new = (self.schedule.definition, self.schedule.calendars)
        return bool(self.before) and (not old or (old["schedule"], old["calendars"]) != is_new)


def deploy_triggers(deployment: Deployment, jobs: list[DeployedJob], shared: Shared) -> None:
    existing: dict[int, dict[str, Trigger]] = defaultdict(dict)
    for trigger in _load("job_id IN ? OR schedule_id IN ?", [entry.job.pk for entry in jobs], list(shared.retimed)):
        existing[trigger.job_id][trigger.name] = trigger
    edits, dropped = [], []
    for entry in jobs:
        others = existing.pop(entry.job.pk, {})
        for index, spec in enumerate(entry.spec.triggers):
            edits.append(_declared(deployment, entry, spec, others.pop(spec.name, None), index, shared))
        for trigger in (trigger for trigger in others.values() if not trigger.deleted_at):
            trigger.job = entry.job
            if trigger.source != entry.previous_source:
                edits.append(_followed(trigger, entry.spec, entry.place, shared))
            elif entry.job.source == entry.place.file.source:
                dropped.append(trigger)
    elsewhere = [trigger for triggers in existing.values() for trigger in triggers.values() if not trigger.deleted_at]
    edits += [_followed(trigger, None, Place(deployment.files[0], ()), shared) for trigger in elsewhere]

    remove_triggers(deployment, dropped)
    _close_old_schedules(deployment, [edit for edit in edits if edit.is_retimed])
    changed = [edit for edit in edits if _apply(deployment, edit)]
    _save(deployment, changed, shared)


def _load(condition: str, *parameters: object) -> list[Trigger]:
    ids = [key for (key,) in sql.query(f"SELECT id FROM schedapp_trigger WHERE {condition}", *parameters)]
    return list(Trigger.objects.select_related("schedule").in_bulk(ids).values())


def _declared(
    deployment: Deployment, entry: DeployedJob, spec: TriggerSpec, trigger: Trigger | None, index: int, shared: Shared
) -> _Edit:
    place = entry.place.at("triggers", index)
    trigger = trigger or Trigger(name=spec.name)
    trigger.job = entry.job
    before = trigger_state(trigger) if trigger.pk and not trigger.deleted_at else None
    if spec.schedule is None:
        # A private schedule keeps its row. This object takes its place once the old due times are accounted for.
        own = trigger.schedule.pk if trigger.pk and trigger.schedule.name is None else None
        schedule = Schedule(pk=own, definition=spec.own_schedule(), calendars=shared.calendars_of(spec, place))
    elif spec.schedule in shared.schedules:
        schedule = shared.schedules[spec.schedule]
    else:
        advice = did_you_mean(spec.schedule, list(shared.schedules)) or "; declare it under schedules"
        raise place.refuse(f"there is no schedule {spec.schedule!r}{advice}", "schedule")
    if before is None or trigger.schedule.definition != schedule.definition:
        refuse_past(deployment, schedule.definition, schedule.calendars, place)
    source = trigger.source if before and trigger.source != entry.previous_source else entry.job.source
    edit = _Edit(trigger, spec, entry.spec, place, source, schedule, before)
    wanted = {"name": spec.name, **({"schedule": spec.schedule} if spec.schedule else schedule.definition)}
    if before is None or before["definition"] != wanted | spec.without_schedule():
        deployment.check_owner(entry.job.name, entry.job.source, entry.place)
    return edit


def _followed(trigger: Trigger, job_spec: JobSpec | None, place: Place, shared: Shared) -> _Edit:
    """A trigger that is not declared here, but whose job or schedule is."""
    schedule = shared.retimed.get(trigger.schedule_id, trigger.schedule)
    spec = TriggerSpec.parse({"name": trigger.name, "schedule": "kept", **trigger.definition})
    return _Edit(trigger, spec, job_spec, place, trigger.source, schedule, trigger_state(trigger))


def _close_old_schedules(deployment: Deployment, edits: list[_Edit]) -> None:
    pending = [
        edit.trigger for edit in edits if edit.trigger.next_due_at and edit.trigger.next_due_at <= deployment.now
    ]
    bring_up_to_date([trigger.pk for trigger in pending], to_micros(deployment.now), closing=True)
    moved = Trigger.objects.only(*CURSOR_FIELDS).in_bulk([trigger.pk for trigger in pending])
    for trigger in pending:
        for name in CURSOR_FIELDS:
            setattr(trigger, name, getattr(moved[trigger.pk], name))


def _apply(deployment: Deployment, edit: _Edit) -> bool:
    """Change the trigger object. Returns whether that changed anything."""
    trigger, now = edit.trigger, deployment.now
    old_settings = edit.before and [trigger.schedule_id, *(getattr(trigger, name) for name in _SETTINGS)]
    old_schedule = trigger.schedule.definition if edit.before else {}
    trigger.schedule, trigger.source, trigger.definition = edit.schedule, edit.source, edit.spec.without_schedule()
    try:
        work_out_settings(trigger, edit.spec, edit.job_spec)
    except InvalidInput as error:
        raise edit.place.refuse(error) from None
    if edit.before is None:
        trigger.deleted_at, trigger.anchor, trigger.skips_in_a_row = None, None, 0
        if edit.spec.auto_activate:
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


def work_out_settings(trigger: Trigger, spec: TriggerSpec, job_spec: JobSpec | None) -> None:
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
    # From the job's id, so that a rename does not move it.
    trigger.jitter = zlib.crc32(f"{job.uuid}/{trigger.name}".encode()) % (int(schedule.jitter) + 1) * SECOND
    trigger.labels = job_spec.labels | spec.labels
    settings = {key: trigger.definition[key] for key in _OVERRIDES if key in trigger.definition}
    own = {
        "inputs": job_spec.fit(spec.inputs, spec.trigger_time_input_key),
        "time_input": spec.trigger_time_input_key,
        "timezone": schedule.timezone != "UTC" and schedule.timezone,
    }
    trigger.run_settings = settings | {key: value for key, value in own.items() if value}


def _save(deployment: Deployment, edits: list[_Edit], shared: Shared) -> None:
    private = [edit.schedule for edit in edits if edit.schedule.name is None]
    sql.save_fields([*shared.retimed.values()], ("definition", "calendars"))
    sql.save_fields([schedule for schedule in private if schedule.pk], ("definition", "calendars"))
    Schedule.objects.bulk_create(schedule for schedule in private if not schedule.pk)
    for edit in edits:
        edit.trigger.schedule = edit.schedule
    sql.save_fields([edit.trigger for edit in edits if edit.trigger.pk], _FIELDS)
    Trigger.objects.bulk_create(edit.trigger for edit in edits if not edit.trigger.pk)
    edited_jobs = set()
    for edit in edits:
        trigger, after = edit.trigger, trigger_state(edit.trigger)
        if after != edit.before:
            at_once = runs_due_at_once(trigger, deployment.now) if edit.is_retimed or not edit.before else 0
            action: Action = "updated" if edit.before else "created"
            deployment.note(
                trigger, action, edit.before, after, starts_at_once=at_once, next_fire_at=trigger.next_fire_at
            )
            edited_jobs.add(trigger.job_id)
    sql.query("UPDATE schedapp_job SET version = version + 1 WHERE id IN ?", list(edited_jobs))
