"""Saves triggers. A schedule edit applies from now on; any other edit leaves the next fire where it was."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import F

from schedapp.engine.definitions.deploy.changes import Change, trigger_state
from schedapp.engine.definitions.deploy.declared import DeclaredTrigger
from schedapp.engine.definitions.deploy.deployment import Deployment
from schedapp.engine.definitions.deploy.references import record_labels
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, activate, retime, runs_due_at_once, set_next_fire
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.models import Job, JobRevision, Schedule, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.fields import SECOND, to_micros
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import KINDS
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant

_SETTINGS = ("source", "definition", "missed", "overlap", "max_late", "jitter", "labels", "run_settings")
_FIELDS = ("schedule", "revision", "deleted_at", *_SETTINGS, *CURSOR_FIELDS)
_OVERRIDES = ("env_vars", "queue", "interruptible", "overwrite_cache", "annotations", "custom_context")
_settings_of = attrgetter("schedule_id", "revision_id", *_SETTINGS)
_cursor_of = attrgetter(*CURSOR_FIELDS)


@dataclass(slots=True)
class Edit:
    """A trigger object that is still as it is stored, and what it is to become."""

    trigger: Trigger
    declared: DeclaredTrigger
    job_spec: JobSpec | None  # Unset if the job is not part of this deploy.
    source: str
    schedule: Schedule
    before: dict[str, Any] | None  # Unset if it is new, or was deleted.
    starts_paused: bool = False
    change: Change | None = None
    old_schedule: dict[str, Any] | None = field(init=False)
    old_cursor: tuple[Any, ...] = field(init=False)
    fires_used: int = field(init=False)

    def __post_init__(self) -> None:
        self.old_schedule = self.trigger.schedule.definition if self.before else None
        self.old_cursor, self.fires_used = _cursor_of(self.trigger), self.trigger.fire_count

    @property
    def is_retimed(self) -> bool:
        if self.before is None:
            return False
        old = self.before["timing"]
        return not old or (old["schedule"], old["calendars"]) != (self.schedule.definition, self.schedule.calendars)

    def place_cursor(self, now: datetime) -> None:
        place_cursor(self.trigger, self.old_schedule, now, is_retimed=self.is_retimed, starts_paused=self.starts_paused)

    def describe_effects(self, now: datetime) -> None:
        if change := self.change:
            change.starts_at_once = runs_due_at_once(self.trigger, now) if self.is_retimed or not self.before else 0
            change.next_fire_at, change.fires_used = self.trigger.next_fire_at, self.fires_used


def apply_edits(deployment: Deployment, edits: list[Edit], retimed: list[Schedule]) -> None:
    writes, now = deployment.writes, deployment.now
    exports = [file.definitions.exported for file in deployment.files if file.definitions.exported]
    inactive = {name for export in exports for name in export.inactive}
    private = [edit for edit in edits if edit.schedule.name is None]
    rewritten = [edit.schedule for edit in private if edit.schedule.pk and edit.is_retimed]
    new_schedules = [edit.schedule for edit in private if not edit.schedule.pk]
    writes.assign_ids(new_schedules)
    edits = [edit for edit in edits if _change_settings(deployment, edit)]
    stored = [edit for edit in edits if edit.trigger.pk]
    new = [edit.trigger for edit in edits if not edit.trigger.pk]
    writes.assign_ids(new)
    for edit in edits:
        edit.starts_paused = not edit.declared.spec.auto_activate or str(edit.trigger) in inactive
        edit.place_cursor(now)
        if (after := trigger_state(edit.trigger)) != edit.before:
            edit.change = deployment.record(edit.trigger, "updated" if edit.before else "created", edit.before, after)
            edit.describe_effects(now)

    moved: list[Trigger] = []
    writes.call(_follow_scheduler, stored, moved, now)
    writes.update(retimed + rewritten, Schedule.DEFINITION_FIELDS)
    writes.insert(new_schedules)
    writes.update([edit.trigger for edit in stored], _FIELDS)
    writes.call(save_fields, moved, CURSOR_FIELDS)
    writes.insert(new)
    record_labels(deployment, [(edit.trigger.job_id, edit.declared.spec.labels) for edit in edits])
    if edited_jobs := {edit.trigger.job_id for edit in edits if edit.change}:
        writes.call(Job.objects.filter(pk__any=edited_jobs).update, version=F("version") + 1)


def _follow_scheduler(edits: list[Edit], moved: list[Trigger], now: datetime) -> None:
    """Account for old schedules' due times. A cursor that has moved since the plan is set again, and joins `moved`."""
    if not edits:
        return
    bring_up_to_date([edit.trigger.pk for edit in edits if edit.is_retimed], to_micros(now), closing=True)
    by_id = {edit.trigger.pk: edit for edit in edits}
    for row in Trigger.objects.filter(pk__any=list(by_id)).values_list("pk", *CURSOR_FIELDS):
        edit, cursor = by_id[row[0]], row[1:]
        if cursor != edit.old_cursor:
            for name, value in zip(CURSOR_FIELDS, cursor, strict=True):
                setattr(edit.trigger, name, value)
            edit.place_cursor(now)
            edit.describe_effects(now)
            moved.append(edit.trigger)


def _change_settings(deployment: Deployment, edit: Edit) -> bool:
    """Change the trigger object, apart from its cursor. Return whether there is anything to save."""
    trigger, declared = edit.trigger, edit.declared
    old_settings = _settings_of(trigger) if edit.before else None
    trigger.schedule, trigger.source, trigger.definition = edit.schedule, edit.source, declared.definition
    trigger.deleted_at = None
    try:
        derive_settings(trigger, declared.spec, edit.job_spec, edit.old_schedule, deployment.new_revisions)
    except InvalidInput as error:
        cause = f"the trigger {trigger}, from {trigger.source!r}, would no longer fit: {error}"
        raise declared.location.error(cause if declared.is_elsewhere else error) from None
    return edit.is_retimed or old_settings != _settings_of(trigger)


def place_cursor(
    trigger: Trigger, old_schedule: dict[str, Any] | None, now: datetime, *, is_retimed: bool, starts_paused: bool
) -> None:
    """Set the next fire of a trigger object that has just been edited, or is new and so has no `old_schedule`."""
    if old_schedule is None:
        trigger.anchor, trigger.skips_in_a_row = None, 0
        if not starts_paused:
            activate(trigger, now)
    elif not is_retimed:
        trigger.catching_up = False  # A policy may have changed; the scheduler looks again.
        set_next_fire(trigger)
    elif trigger.anchor is not None:
        if any(old_schedule.get(key) != trigger.schedule.definition.get(key) for key in (*KINDS, "start")):
            trigger.anchor = to_instant(now)
        if "max_fires" not in old_schedule:
            trigger.fire_count = 0
        retime(trigger, now)


def derive_settings(
    trigger: Trigger,
    spec: TriggerSpec,
    job_spec: JobSpec | None,
    old_schedule: dict[str, Any] | None,
    unsaved: Mapping[tuple[int, int], JobRevision] = {},
) -> None:
    """Fill the trigger object's columns that follow from its definition, its schedule's and its job's."""
    job = trigger.job
    if spec.revision is None:
        trigger.revision = job.current
    elif pinned := unsaved.get((job.pk, spec.revision)) or job.revisions.filter(number=spec.revision).first():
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
