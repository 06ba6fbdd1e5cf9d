"""Moves a trigger's cursor when it is activated or its schedule changes. The caller saves `CURSOR_FIELDS`."""

from datetime import datetime, timedelta

from schedapp.models import Trigger
from schedapp.spec.problems import NeedsConfirmation
from schedapp.spec.schedule import ONCE
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.wording import counted

MOST_UNCONFIRMED_RUNS = 100
CURSOR_FIELDS = (
    "active", "resume_at", "anchor", "next_due_at", "next_fire_at", "previous_due_at",
    "fire_count", "catching_up", "skips_in_a_row", "problem",
)  # fmt: skip


def activate(trigger: Trigger, now: datetime) -> None:
    """Activate for the first time. A past `start` only anchors the grid, unless a policy asks for what has gone by."""
    instant = to_instant(now)
    trigger.active, trigger.anchor, trigger.fire_count = True, instant, 0
    timing = trigger.timing()
    table, whole_intervals = timing.table, _waits_for_intervals(trigger)
    begins = table.start - 1 if timing.spec.start else instant
    if timing.spec.cron == ONCE:
        after = instant - 1
    else:
        if whole_intervals and not (timing.spec.every and not timing.spec.start):
            # The first due time only opens the first interval.
            begins = table.next_after(begins if timing.spec.start else instant - 1) or begins
        after = begins if trigger.missed == "all" else max(begins, instant)
        if whole_intervals and trigger.missed == "latest" and (newest := table.last_until(instant) or 0) > begins:
            after = newest - 1
    if trigger.previous_due_at:  # It is back after being deleted, and its history stands.
        after = max(after, to_instant(trigger.previous_due_at))
    trigger.previous_due_at = None
    move_cursor_after(trigger, after)


def deactivate(trigger: Trigger) -> None:
    """Unlike a pause, this records no skips. `previous_due_at` stays, so that `activate` repeats no fire."""
    trigger.active, trigger.anchor, trigger.next_due_at, trigger.next_fire_at = False, None, None, None


def retime(trigger: Trigger, now: datetime) -> None:
    """A new schedule applies from now on."""
    timing, instant = trigger.timing(), to_instant(now)
    after = instant - 1 if timing.spec.cron == ONCE and timing.anchor == instant else instant
    if trigger.previous_due_at:
        after = max(after, to_instant(trigger.previous_due_at))
    if _waits_for_intervals(trigger) and timing.spec.start:
        after = max(after, timing.table.next_after(timing.table.start - 1) or after)
    move_cursor_after(trigger, after)


def _waits_for_intervals(trigger: Trigger) -> bool:
    """A named schedule can turn into one that fires once, which has no interval."""
    return bool(trigger.definition.get("wait_for_interval")) and not trigger.timing().spec.fires_once


def move_cursor_after(trigger: Trigger, after: int) -> None:
    timing = trigger.timing()
    due = timing.walk(timing.table.next_after(after), trigger.fire_count).next_due
    trigger.next_due_at = None if due is None else to_datetime(due)
    trigger.catching_up, trigger.problem = False, ""
    set_next_fire(trigger)


def set_next_fire(trigger: Trigger) -> None:
    due = trigger.next_due_at if trigger.active else None
    trigger.next_fire_at = due and due + timedelta(microseconds=trigger.jitter)


def runs_due_at_once(trigger: Trigger, now: datetime) -> int:
    """Count the due times that a trigger which has just been activated already owes."""
    if trigger.next_due_at is None or trigger.next_due_at > now:
        return 0
    return trigger.walk().count(to_instant(now))


def confirm_runs(count: int, confirmed: bool, unasked: int = MOST_UNCONFIRMED_RUNS) -> None:
    if count > unasked and not confirmed:
        raise NeedsConfirmation(f"This would start {counted(count, 'run')} at once.")
