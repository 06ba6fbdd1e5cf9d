"""Every trigger that has fires to come, with its walk, kept light enough for ten thousand."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Subquery

from schedapp.models import Event, Schedule
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND
from schedapp.models.queries.upcoming import StoredTrigger, read_delayed_runs, read_triggers
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.models.timing import Timing
from schedapp.reports.upcoming.fires import Pauses, walk_of
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.start_minutes import fires_once_a_minute_at_most
from schedapp.timetable.walk import PausedSpan, Walk


class Planned(NamedTuple):
    id: int
    job_id: int
    job: str
    name: str
    overlap: str
    timing: Timing
    walk: Walk  # From its first fire that starts after now.
    is_dense: bool  # It may fire twice in a minute.
    run_id: int | None = None  # Set if it is no trigger, but a delayed run.

    def __str__(self) -> str:
        return f"{self.job}/{self.name}"


def planned_triggers(
    now: datetime,
    scope: Scope = EVERYTHING,
    *,
    until: int | None = None,
    since: int = END_OF_TIME,
    zones: list[str] | None = None,
    unactivated_too: bool = False,
) -> Iterator[Planned]:
    """`until` and `zones` leave triggers out early, which spares reading their schedules.

    Delayed runs are included, unless `zones` is given.
    With `since`, a walk keeps the past fires from that instant on that no scheduler has got to.
    A trigger that was never activated is read as if it had been now, and paused at once.
    """
    ids = None if scope == EVERYTHING else scope.trigger_ids()
    rows = read_triggers(ids=ids, zones=zones, starting_before=until and (until + 1) * SECOND)
    if zones is None:
        runs = scope.runs().filter(scheduled_for__lte=to_datetime(until)) if until else scope.runs()
        rows += read_delayed_runs(runs, now)
    instant = to_instant(now)
    passed = min(instant, since - 1)
    pauses = Pauses(to_datetime(passed))
    for row in rows:
        try:
            if row.next_due_at:
                trigger = _planned(row, pauses.spans_of(row))
            elif unactivated_too and row.anchor is None:
                first = row.timing(instant).table.next_after(instant) or END_OF_TIME
                paused = PausedSpan(instant, END_OF_TIME, PauseCause.PAUSED, "", began=instant)
                trigger = _planned(row._replace(anchor=instant, next_due_at=first * SECOND), (paused,))
            else:
                continue
        except ValueError:
            continue  # The scheduler has set it aside too.
        walk = trigger.walk.starting_after(passed)
        yield trigger if walk is trigger.walk else trigger._replace(walk=walk)


@lru_cache(maxsize=16_384)
def _planned(row: StoredTrigger, pauses: tuple[PausedSpan, ...]) -> Planned:
    """Few rows change between two requests, and with 10,000 triggers this cache saves a calendar about 130 ms."""
    timing = row.timing()
    # A maintenance pause applies to every trigger, but takes no fire from most, which are quicker without it.
    relevant = [pause for pause in pauses if (timing.table.next_after(pause.first - 1) or END_OF_TIME) <= pause.last]
    is_dense = not fires_once_a_minute_at_most(timing.table)
    return Planned(
        row.id, row.job_id, row.job, row.name, row.overlap, timing, walk_of(row, relevant), is_dense, row.run_id
    )


def definitions_version() -> tuple[object, ...]:
    """Return a key for caches: every edit and pause leaves an event, and the uuid tells one database from another."""
    newest_schedule = Subquery(Schedule.objects.order_by("-id").values("uuid")[:1])
    return Event.objects.values_list("id", newest_schedule).order_by("id").last() or ()
