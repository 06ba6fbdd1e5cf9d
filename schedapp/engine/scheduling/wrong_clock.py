"""Lets triggers fire again after the clock was far ahead and has been put right."""

from datetime import datetime, timedelta

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, move_cursor_after
from schedapp.engine.scheduling.skips import forget_future_skips
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.enums import AttemptState, ProcessRole, WaitsFor
from schedapp.models.fields import to_micros
from schedapp.timetable.instants import to_instant

_WRONG_CLOCK = timedelta(hours=1)


def repair_clock(now: datetime) -> None:
    """Flag triggers that last fired over an hour ahead of the clock, and carry on from now."""
    limit = now + _WRONG_CLOCK
    ahead = Trigger.objects.filter(previous_due_at__gt=limit)
    if not ahead.exists():
        return
    with write_transaction():
        isolate(list(ahead.values_list("id", flat=True)), lambda keys: _carry_on_from(now, keys), flag_trigger)
        Attempt.objects.filter(
            state__in=[AttemptState.QUEUED, AttemptState.WAITING],
            waits_for__in=["", WaitsFor.START, WaitsFor.RETRY, WaitsFor.SENSOR, WaitsFor.CONNECTOR],
            queued_at__gt=limit,
        ).update(not_before=now)
        wake(ProcessRole.SCHEDULER)


def _carry_on_from(now: datetime, trigger_ids: list[int]) -> None:
    triggers = list(Trigger.objects.select_related("job", "schedule").in_bulk(trigger_ids).values())
    for trigger in triggers:
        problem = f"It last fired for {trigger.previous_due_at:%Y-%m-%d %H:%M} UTC, which is still to come."
        trigger.previous_due_at = None
        trigger.fire_count = max(0, trigger.fire_count - forget_future_skips(trigger.pk, to_micros(now)))
        if not trigger.deleted_at and trigger.is_readable():
            move_cursor_after(trigger, to_instant(now))
            trigger.problem = f"{problem} The clock must have been wrong, so it carries on from now."
        audit.record(SYSTEM, now, "trigger.recomputed", trigger, after={"problem": problem})
    save_fields(triggers, CURSOR_FIELDS)
