"""What saving a trigger would do, worked out on a copy with deploy's own functions. It writes and locks nothing."""

from copy import copy
from datetime import datetime

from schedapp.engine.definitions.deploy.changes import Change, trigger_state
from schedapp.engine.definitions.deploy.triggers import TriggerEdit
from schedapp.models import Job, Schedule, Trigger
from schedapp.spec.trigger import TriggerSpec


def dry_run_trigger(
    spec: TriggerSpec, schedule: Schedule, now: datetime, job: Job | None = None, stored: Trigger | None = None
) -> tuple[Trigger, Change]:
    """Return the trigger as it would be, which must never be saved. Without a `job`, its jitter is not yet known."""
    earlier = stored or (job and job.triggers.exclude(deleted_at=None).filter(name=spec.name).first())
    trigger = copy(earlier) if earlier else Trigger(name=spec.name)
    edit = TriggerEdit(trigger, spec, spec.without_schedule(), schedule)
    if job:
        trigger.job = job
        edit.fit_to_job()
    edit.place_cursor(now)
    change = Change("trigger", spec.name, edit.before, trigger_state(trigger))
    edit.describe_effects(change, now)
    return trigger, change
