"""One pass of the scheduler: whatever is due by `now`, in bounded time."""

from datetime import datetime, timedelta
from functools import partial

from schedapp.engine.execution.timers import expire_late_runs, release_waiting
from schedapp.engine.isolation import flag_trigger, is_outage, isolate
from schedapp.engine.operations.backfill import feed_backfills
from schedapp.engine.operations.cancel import time_out_runs
from schedapp.engine.operations.delayed import release_delayed
from schedapp.engine.scheduling.fire import BATCH, bring_up_to_date, fire_due
from schedapp.engine.scheduling.pause import resume_expired
from schedapp.engine.transactions import in_batches, write_transaction
from schedapp.models import Trigger
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.firing import due_triggers, next_times

_RETRY_AFTER_FAULT = timedelta(minutes=1)


def tick(now: datetime) -> datetime | None:
    """Return when there is next something to do, which is `now` if there may be more already."""
    times = next_times()
    tasks = {
        _apply_pending_edits: times.edit,
        resume_expired: times.resume,
        _fire: times.fire,
        release_delayed: times.delayed,
        release_waiting: times.release,
        expire_late_runs: times.expire,
        time_out_runs: times.time_out,
    }
    due = [task for task, time in tasks.items() if time is not None and time <= to_micros(now)]
    for task in due:
        task(now)
    if feed_backfills(now) or due:
        return now
    coming = [time for time in times if time is not None]
    return from_micros(min(coming)) if coming else None


def _apply_pending_edits(now: datetime) -> None:
    from schedapp.engine.definitions.pending import apply_left_over  # Most schedulers never need to load deploys.

    apply_left_over(now)


def _fire(now: datetime) -> None:
    """A trigger that cannot be fired is flagged, keeps its cursor, and is tried again in a minute."""
    try:
        fire_due(now)
    except Exception as error:
        if is_outage(error):
            raise
        with write_transaction(idle_timeout=5):
            isolate(
                [trigger.id for trigger in due_triggers(to_micros(now), BATCH)],
                partial(bring_up_to_date, now=to_micros(now)),
                partial(flag_trigger, next_fire_at=now + _RETRY_AFTER_FAULT),
            )


def record_paused(now: datetime) -> None:
    """Keep paused triggers' records current. Resuming does the same, so this need not be prompt."""
    paused = list(Trigger.objects.filter(active=False, next_due_at__lte=now).values_list("id", flat=True))
    for batch in in_batches(paused):
        with write_transaction(idle_timeout=5):
            isolate(list(batch), partial(bring_up_to_date, now=to_micros(now)), flag_trigger)
