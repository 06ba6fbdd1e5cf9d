"""Saves triggers. A schedule edit applies from now on; any other edit leaves the next fire where it was."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

from schedapp.engine.definitions.deploy.changes import Change, Deployment, trigger_state
from schedapp.engine.definitions.deploy.declared import DeclaredTrigger
from schedapp.engine.definitions.deploy.references import record_labels
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, activate, retime, runs_due_at_once, set_next_fire
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.models import JobRevision, Schedule, Trigger, sql
from schedapp.models.bulk import as_rows
from schedapp.models.fields import SECOND, to_micros
from schedapp.spec.files.exported import Exported
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import KINDS
from schedapp.spec.trigger import TriggerSpec
from schedapp.timetable.instants import to_instant

_SETTINGS = ("source", "definition", "revision_id", "missed", "overlap", "max_late", "jitter", "labels", "run_settings")
_settings_of = attrgetter("schedule_id", *_SETTINGS)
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
    old_schedule: Mapping[str, Any]  # Empty if it is new.
    starts_paused: bool = False
    change: Change | None = None

    @property
    def is_retimed(self) -> bool:
        if self.before is None:
            return False
        old = self.before["timing"]
        return not old or (old["schedule"], old["calendars"]) != (self.schedule.definition, self.schedule.calendars)


def apply_edits(deployment: Deployment, edits: list[Edit], retimed: list[Schedule]) -> None:
    inactive = {name for file in deployment.files for name in (file.definitions.exported or Exported()).inactive}
    writes, now = deployment.writes, deployment.now
    private = [
        edit.schedule for edit in edits if edit.schedule.name is None and (edit.is_retimed or not edit.schedule.pk)
    ]
    rewritten, new_schedules = [each for each in private if each.pk], [each for each in private if not each.pk]
    writes.number(new_schedules)
    edits = [edit for edit in edits if _change_settings(deployment, edit)]
    stored, new = [edit for edit in edits if edit.trigger.pk], [edit.trigger for edit in edits if not edit.trigger.pk]
    cursors = set(as_rows([edit.trigger for edit in stored], CURSOR_FIELDS)[2] if stored else ())
    writes.number(new)
    for edit in edits:
        edit.starts_paused = not edit.declared.spec.auto_activate or str(edit.trigger) in inactive
        _place_cursor(edit, now)
        if (after := trigger_state(edit.trigger)) != edit.before:
            edit.change = deployment.note(edit.trigger, "updated" if edit.before else "created", edit.before, after)
            _note_effects(edit, now)

    moved: list[Trigger] = []
    writes.add(lambda: moved.extend(_follow_scheduler(stored, cursors, now)))
    writes.update(retimed + rewritten, Schedule.DEFINITION_FIELDS)
    writes.insert(new_schedules)
    writes.update([edit.trigger for edit in stored], _FIELDS)
    writes.add(lambda: writes.update(moved, CURSOR_FIELDS))
    writes.insert(new)
    record_labels(deployment, [(edit.trigger.job_id, edit.declared.spec.labels) for edit in edits])
    edited_jobs = list({edit.trigger.job_id for edit in edits if edit.change})
    writes.add(lambda: sql.query("UPDATE schedapp_job SET version = version + 1 WHERE id IN ?", edited_jobs))


def _follow_scheduler(edits: list[Edit], cursors: set[tuple[Any, ...]], now: datetime) -> list[Trigger]:
    """Account for old schedules' due times, then place again each cursor that is no longer one of `cursors`."""
    if not edits:
        return []
    bring_up_to_date([edit.trigger.pk for edit in edits if edit.is_retimed], to_micros(now), closing=True)
    by_id, (table, columns, _) = {edit.trigger.pk: edit for edit in edits}, as_rows([edits[0].trigger], CURSOR_FIELDS)
    rows = sql.query(f"SELECT {', '.join(columns)} FROM {table} WHERE id IN ?", list(by_id))
    moved = Trigger.objects.only(*CURSOR_FIELDS).in_bulk([row[-1] for row in rows if row not in cursors])
    for key, fresh in moved.items():
        for name in CURSOR_FIELDS:
            setattr(by_id[key].trigger, name, getattr(fresh, name))
        _place_cursor(by_id[key], now)
        _note_effects(by_id[key], now)
    return [by_id[key].trigger for key in moved]


def _change_settings(deployment: Deployment, edit: Edit) -> bool:
    """Of the trigger object, leaving its cursor alone. Returns whether there is anything to save."""
    trigger, declared = edit.trigger, edit.declared
    old_settings = edit.before and _settings_of(trigger)
    trigger.schedule, trigger.source, trigger.definition = edit.schedule, edit.source, declared.definition
    trigger.deleted_at = None
    try:
        work_out_settings(trigger, declared.spec, edit.job_spec, edit.old_schedule, deployment.revisions)
    except InvalidInput as error:
        cause = f"the trigger {trigger}, from {trigger.source!r}, would no longer fit: {error}"
        raise declared.place.refuse(cause if declared.is_elsewhere else error) from None
    return edit.is_retimed or old_settings != _settings_of(trigger)


def _place_cursor(edit: Edit, now: datetime) -> None:
    trigger = edit.trigger
    if edit.before is None:
        trigger.anchor, trigger.skips_in_a_row = None, 0
        if not edit.starts_paused:
            activate(trigger, now)
    elif not edit.is_retimed:
        trigger.catching_up = False  # A policy may have changed; the scheduler looks again.
        set_next_fire(trigger)
    elif trigger.anchor is not None:
        move_cursor(trigger, edit.old_schedule, now)


def _note_effects(edit: Edit, now: datetime) -> None:
    if change := edit.change:
        change.starts_at_once = runs_due_at_once(edit.trigger, now) if edit.is_retimed or not edit.before else 0
        change.next_fire_at, change.fires_used = edit.trigger.next_fire_at, edit.fires_used


def move_cursor(trigger: Trigger, old_schedule: Mapping[str, Any], now: datetime) -> None:
    """For an activated trigger that has just been given a new schedule. Changes only the object."""
    if any(old_schedule.get(key) != trigger.schedule.definition.get(key) for key in (*KINDS, "start")):
        trigger.anchor = to_instant(now)
    if "max_fires" not in old_schedule:
        trigger.fire_count = 0
    retime(trigger, now)


def work_out_settings(
    trigger: Trigger,
    spec: TriggerSpec,
    job_spec: JobSpec | None,
    old_schedule: Mapping[str, Any] = {},
    unsaved: Mapping[tuple[int, int], JobRevision] = {},
) -> None:
    """`old_schedule` is empty for a new trigger."""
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
