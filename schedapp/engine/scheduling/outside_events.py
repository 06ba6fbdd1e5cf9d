"""Fires a trigger for an event from outside schedapp: a webhook's delivery, or a file."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.execution.propagate import propagate
from schedapp.engine.scheduling.events import Occurrence, event_triggers, insert_events, run_key
from schedapp.models import Run, Trigger
from schedapp.models.fields import to_micros
from schedapp.models.lookup import bare_run, run_with_key
from schedapp.spec.problems import NotFound


class Fired(NamedTuple):
    run: Run  # If it has a `cause`, it is the record of why there is no run, and its `reason` says so in words.
    is_repeat: bool = False


def fire_event(
    trigger_id: int, event: Occurrence, now: datetime, admit: Callable[[Trigger], None] | None = None
) -> Fired:
    """Call this inside `write_transaction`. Raises `NotFound` if the trigger has been deleted.

    `admit` may raise to turn away an event that is not a repeat.
    """
    if (trigger := event_triggers([trigger_id]).get(trigger_id)) is None:
        raise NotFound("The trigger has been deleted.")
    if first := run_with_key(trigger.job_id, run_key(trigger, event)):
        return Fired(first, is_repeat=True)
    if admit:
        admit(trigger)
    run_ids, ended = insert_events({trigger: event}, now)
    propagate(ended, to_micros(now))
    return Fired(bare_run(run_ids[trigger_id]))
