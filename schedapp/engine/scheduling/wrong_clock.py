"""Lets triggers fire again after the clock has been set back, but never twice for one due time."""

from datetime import datetime, timedelta

from django.db.models import F, Q

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, move_cursor_after
from schedapp.engine.scheduling.skips import forget_future_skips
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, Pause, Trigger
from schedapp.models.bulk import save_fields
from schedapp.models.enums import AttemptState, PauseCause, ProcessRole, WaitsFor
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.pauses import SMALL_SETBACK
from schedapp.models.queries.firing import recorded_due_times
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.walk import ON_TIME_SECONDS

_REASON = "It ran before the clock was set back."


def repair_clock(now: datetime) -> None:
    """Carry on from now with the triggers that last fired ahead of the clock. Those far ahead are also flagged."""
    limit = now + timedelta(seconds=ON_TIME_SECONDS)
    ahead = Trigger.objects.filter(previous_due_at__gt=limit)
    if not ahead.exists():
        return
    with write_transaction():
        _bring_pauses_back(now)
        isolate(list(ahead.values_list("id", flat=True)), lambda keys: _carry_on_from(now, keys), flag_trigger)
        Attempt.objects.filter(
            state__in=[AttemptState.QUEUED, AttemptState.WAITING],
            waits_for__in=["", WaitsFor.START, WaitsFor.RETRY, WaitsFor.SENSOR, WaitsFor.CONNECTOR, WaitsFor.ITEMS],
            queued_at__gt=limit,
        ).update(not_before=now)
        wake(ProcessRole.SCHEDULER)


def _bring_pauses_back(now: datetime) -> None:
    """Pauses and suspensions begin and are lifted when somebody asks, so those times cannot be in the future."""
    pauses = Pause.objects.filter(cause__in=[PauseCause.PAUSED, PauseCause.SUSPENDED])
    pauses.filter(start__gt=now).update(start=now)
    lifted = Q(cause=PauseCause.SUSPENDED) | Q(trigger__resume_at=None) | Q(end__lt=F("trigger__resume_at"))
    pauses.filter(lifted, end__gt=now).update(end=now)


def _carry_on_from(now: datetime, trigger_ids: list[int]) -> None:
    triggers = list(Trigger.objects.select_related("job", "schedule").in_bulk(trigger_ids).values())
    for trigger in triggers:
        last_due, trigger.previous_due_at = trigger.previous_due_at or now, None
        problem = f"It last fired for {last_due:%Y-%m-%d %H:%M} UTC, which is still to come."
        trigger.fire_count = max(0, trigger.fire_count - forget_future_skips(trigger.pk, to_micros(now)))
        if not trigger.deleted_at and trigger.is_readable():
            flag = trigger.problem
            move_cursor_after(trigger, pause_what_has_run(trigger, now))
            advice = "The clock must have been wrong, so it carries on from now. No due time that ran will run again."
            trigger.problem = f"{problem} {advice}" if last_due > now + SMALL_SETBACK else flag
        audit.record(SYSTEM, now, "trigger.recomputed", trigger, after={"problem": problem})
    save_fields(triggers, CURSOR_FIELDS)


def pause_what_has_run(trigger: Trigger, now: datetime) -> int:
    """Cover the coming due times that already have a run with pauses, so that no page lists them as runs to come.

    Returns the instant after which the trigger next has something to run.
    """
    table, instant = trigger.timing().table, to_instant(now)
    spans: list[list[int]] = []
    for due in (at // SECOND for at in recorded_due_times(trigger.pk, (instant + 1) * SECOND, END_OF_TIME * SECOND)):
        if spans and table.next_after(spans[-1][1]) == due:
            spans[-1][1] = due
        elif table.count(due, due):
            spans.append([due, due])
    cause = PauseCause.ALREADY_RAN
    trigger.pauses.filter(cause=cause).delete()
    Pause.objects.bulk_create(
        Pause(trigger=trigger, cause=cause, reason=_REASON, start=to_datetime(first), end=to_datetime(last + 1))
        for first, last in spans
    )
    return spans[0][1] if spans and spans[0][0] == table.next_after(instant) else instant
