"""What saving a trigger would do, worked out on a copy with deploy's own functions. It writes and locks nothing."""

from copy import copy
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.definitions.deploy.changes import Action, Change, trigger_state
from schedapp.engine.definitions.deploy.triggers import derive_settings, place_cursor
from schedapp.engine.scheduling.cursor import runs_due_at_once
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
    old_schedule = stored.schedule.definition if stored else None
    if job:
        trigger.job = job
        derive_settings(trigger, spec, None, old_schedule)
    is_retimed = stored is None or any(
        getattr(stored.schedule, key) != getattr(schedule, key) for key in ("definition", "calendars")
    )
    place_cursor(trigger, old_schedule, now, is_retimed=is_retimed, starts_paused=not spec.auto_activate)
    after = trigger_state(trigger)
    at_once = runs_due_at_once(trigger, now) if is_retimed else 0
    action: Action = "updated" if stored else "created"
    return TriggerDryRun(trigger, Change("trigger", spec.name, action, before, after, at_once, trigger.next_fire_at))
