"""One turn of the scheduler: whatever is due by `now`, in bounded time."""

from datetime import datetime
from functools import partial

from schedapp.engine.execution.timers import expire_late_runs, release_waiting
from schedapp.engine.isolation import flag_trigger, is_outage, isolate
from schedapp.engine.operations.backfill import feed_backfills
from schedapp.engine.scheduling.fire import BATCH, bring_up_to_date, fire_due
from schedapp.engine.scheduling.pause import resume_expired
from schedapp.engine.transactions import write_transaction
from schedapp.models import sql
from schedapp.models.fields import SECOND, from_micros, to_micros

_NEXT = """SELECT
    (SELECT resume_at FROM schedapp_trigger WHERE resume_at IS NOT NULL ORDER BY 1 LIMIT 1),
    (SELECT next_fire_at FROM schedapp_trigger WHERE next_fire_at IS NOT NULL AND NOT catching_up ORDER BY 1 LIMIT 1),
    (SELECT not_before FROM schedapp_attempt WHERE not_before IS NOT NULL AND state = 'waiting' ORDER BY 1 LIMIT 1),
    (SELECT expires_at FROM schedapp_run WHERE expires_at IS NOT NULL ORDER BY 1 LIMIT 1) + 1"""
_AFTER_A_FAULT = 60 * SECOND


def tick(now: datetime) -> datetime | None:
    """Returns when there is next something to do, which is `now` if there may be more already."""
    micros, [times] = to_micros(now), sql.query(_NEXT)
    duties = (resume_expired, _fire, release_waiting, expire_late_runs)
    due = [duty for duty, time in zip(duties, times, strict=True) if time is not None and time <= micros]
    for duty in due:
        duty(now)
    if feed_backfills(now) or due:
        return now
    coming = [time for time in times if time is not None]
    return from_micros(min(coming)) if coming else None


def _fire(now: datetime) -> None:
    try:
        fire_due(now)
    except Exception as error:
        if is_outage(error):
            raise
        _fire_in_isolation(to_micros(now))


def _fire_in_isolation(now: int) -> None:
    """A trigger that cannot be fired is flagged, keeps its cursor, and is tried again in a minute."""

    def put_off(trigger_id: int, fault: str) -> None:
        flag_trigger(trigger_id, fault)
        sql.update("schedapp_trigger", ("next_fire_at",), [(now + _AFTER_A_FAULT, trigger_id)])

    statement = "SELECT id FROM schedapp_trigger WHERE NOT catching_up AND next_fire_at <= ? ORDER BY next_fire_at"
    with write_transaction(idle_timeout=5):
        due = [key for (key,) in sql.query(f"{statement} LIMIT ?", now, BATCH)]
        isolate(due, partial(bring_up_to_date, now=now, closing=False), put_off)


def record_paused(now: datetime) -> None:
    """Keep paused triggers' records current. Resuming does the same, so this need not be prompt."""
    micros = to_micros(now)
    paused = [
        key for (key,) in sql.query("SELECT id FROM schedapp_trigger WHERE NOT active AND next_due_at <= ?", micros)
    ]
    for start in range(0, len(paused), BATCH):
        with write_transaction(idle_timeout=5):
            isolate(paused[start : start + BATCH], partial(bring_up_to_date, now=micros, closing=False), flag_trigger)
