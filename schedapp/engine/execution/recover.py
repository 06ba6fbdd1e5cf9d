"""Deals with workers that have died and clocks that were wrong."""

import socket
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM
from schedapp.engine.execution.finish import Result, finish_in_isolation
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.cursor import CURSOR_FIELDS, move_cursor_after
from schedapp.engine.scheduling.skips import forget_future_skips
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import has_died, remove_wakeup_pipe, wake
from schedapp.models import Attempt, Process, Trigger, sql
from schedapp.models.bulk import save_fields
from schedapp.models.fields import to_micros
from schedapp.models.rows import load_attempts
from schedapp.runner.task import Outcome
from schedapp.timetable.instants import to_instant

_WRONG_CLOCK = timedelta(hours=1)


def spool_folder(worker: str) -> Path:
    """It exists from before the worker's first claim until the last of its results has been stored."""
    return Path(settings.SCHEDAPP_HOME) / "spool" / worker


def recover_expired(now: datetime) -> None:
    """Give up the attempts that their own machines have ended by now, and polls, which are safe to repeat.

    The caller must have been in touch with the database for a whole lease, so that live workers could report first.
    """
    condition = "a.state = 'running' AND (a.give_up_at < ? OR a.lease_until < ? AND a.handle IS NOT NULL)"
    micros = to_micros(now)
    if load_attempts(condition + " LIMIT 1", micros, micros):
        with write_transaction(idle_timeout=5):
            reason = "Its worker was out of touch for too long, so it was given up."
            lose_attempts(reason, now, condition, micros, micros)


def recover_dead(now: datetime) -> None:
    """Sign off processes that have died on this machine. Attempts with a spool are left for a worker to adopt."""
    for (name,) in sql.query("SELECT name FROM schedapp_process WHERE host = ? AND NOT stopped", socket.gethostname()):
        if has_died(name):
            with write_transaction(idle_timeout=5):
                if not spool_folder(name).exists():
                    lose_attempts("Its worker died.", now, "a.state = 'running' AND a.worker = ?", name)
                Process.objects.filter(name=name).update(stopped=True)
            remove_wakeup_pipe(name)


def lose_attempts(reason: str, now: datetime, condition: str, *parameters: object) -> None:
    """End as `lost` the attempts that match an SQL condition. Their retries apply."""
    lost = Outcome("lost", reason)
    finish_in_isolation([Result(attempt, lost) for attempt in load_attempts(condition, *parameters)], now)


def repair_clock(now: datetime) -> None:
    """Flag triggers that last fired over an hour ahead of the clock, and carry on from now."""
    limit = now + _WRONG_CLOCK
    if not sql.query("SELECT 1 FROM schedapp_trigger WHERE previous_due_at > ? LIMIT 1", to_micros(limit)):
        return
    with write_transaction():
        ahead = list(Trigger.objects.filter(previous_due_at__gt=limit).values_list("id", flat=True))
        isolate(ahead, lambda keys: _carry_on_from(now, keys), flag_trigger)
        stranded = Attempt.objects.filter(state__in=["queued", "waiting"], queued_at__gt=limit, awaits=None)
        stranded.filter(waits_for__in=["", "start", "retry", "sensor", "connector"]).update(not_before=now)
        wake("scheduler")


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
