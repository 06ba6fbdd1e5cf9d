"""What saving a trigger would do, worked out on a copy with deploy's own functions. It writes and locks nothing."""

from copy import copy
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.definitions.deploy.changes import Action, Change, trigger_state
from schedapp.engine.definitions.deploy.triggers import move_cursor, work_out_settings
from schedapp.engine.scheduling.cursor import activate, runs_due_at_once, set_next_fire
from schedapp.models import Job, Schedule, Trigger
from schedapp.spec.trigger import TriggerSpec


class TriggerDryRun(NamedTuple):
    trigger: Trigger  # As it would be. Never save it.
    change: Change


def dry_run_trigger(
    spec: TriggerSpec, schedule: Schedule, now: datetime, job: Job | None = None, stored: Trigger | None = None
) -> TriggerDryRun:
    """Without a `job`, the trigger is for one that is still to be made, so its jitter is not yet known."""
    earlier = stored or (job and job.triggers.exclude(deleted_at=None).filter(name=spec.name).first())
    trigger = copy(earlier) if earlier else Trigger(name=spec.name)
    before = trigger_state(stored) if stored else None
    trigger.schedule, trigger.definition, trigger.missed = schedule, spec.without_schedule(), spec.missed
    if job:
        trigger.job = job
        work_out_settings(trigger, spec, None, stored.schedule.definition if stored else {})
    is_retimed = stored is None or any(
        getattr(stored.schedule, key) != getattr(schedule, key) for key in ("definition", "calendars")
    )
    if stored is None:
        trigger.anchor = None
        if spec.auto_activate:
            activate(trigger, now)
    elif is_retimed and trigger.anchor is not None:
        move_cursor(trigger, stored.schedule.definition, now)
    set_next_fire(trigger)
    after = trigger_state(trigger)
    at_once = runs_due_at_once(trigger, now) if is_retimed else 0
    action: Action = "updated" if stored else "created"
    return TriggerDryRun(trigger, Change("trigger", spec.name, action, before, after, at_once, trigger.next_fire_at))
