"""One turn of the scheduler: whatever is due by `now`, in bounded time."""

from datetime import datetime

from schedapp.engine.backfill import feed_backfills
from schedapp.engine.fire import BATCH, bring_up_to_date, fire_due
from schedapp.engine.pause import resume_expired
from schedapp.engine.transactions import writing
from schedapp.engine.waiting import expire_late_runs, release_waiting
from schedapp.models import sql
from schedapp.models.fields import from_micros, to_micros

_NEXT = """SELECT
    (SELECT min(resume_at) FROM schedapp_trigger WHERE resume_at IS NOT NULL),
    (SELECT min(next_fire_at) FROM schedapp_trigger WHERE NOT catching_up),
    (SELECT min(not_before) FROM schedapp_attempt WHERE state = 'waiting'),
    (SELECT min(expires_at) + 1 FROM schedapp_run WHERE expires_at IS NOT NULL)"""
_DUTIES = (resume_expired, fire_due, release_waiting, expire_late_runs)


def tick(now: datetime) -> datetime | None:
    """Returns when there is next something to do, which is `now` if there may be more already."""
    micros, [times] = to_micros(now), sql.query(_NEXT)
    due = [duty for duty, time in zip(_DUTIES, times, strict=True) if time is not None and time <= micros]
    for duty in due:
        duty(now)
    if feed_backfills(now) or due:
        return now
    coming = [time for time in times if time is not None]
    return from_micros(min(coming)) if coming else None


def record_paused(now: datetime) -> None:
    """Keep paused triggers' records current. Resuming does the same, so this need not be prompt."""
    micros = to_micros(now)
    paused = [
        key for (key,) in sql.query("SELECT id FROM schedapp_trigger WHERE NOT active AND next_due_at <= ?", micros)
    ]
    for start in range(0, len(paused), BATCH):
        with writing(patience=5):
            bring_up_to_date(paused[start : start + BATCH], micros, closing=False)
