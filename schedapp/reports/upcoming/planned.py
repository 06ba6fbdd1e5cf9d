"""Every trigger that has fires to come, with its walk, kept light enough for ten thousand."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Subquery

from schedapp.models import Event, Schedule
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND
from schedapp.models.queries.upcoming import StoredTrigger, read_triggers
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.models.timing import Timing
from schedapp.reports.upcoming.fires import Pauses, coming_delayed_runs
from schedapp.spec.trigger import OverlapInForce
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.start_minutes import fires_once_a_minute_at_most, repeats_weekly
from schedapp.timetable.walk import PausedSpan, Walk


class Planned(NamedTuple):
    id: int
    job_id: int
    job: str
    name: str
    overlap: OverlapInForce
    timing: Timing
    walk: Walk  # From its first fire that starts after now.
    is_dense: bool  # It may fire twice in a minute.
    is_weekly: bool  # Its timetable repeats every week, while its zone's clocks do not change.
    run_id: int | None = None  # Set if it is no trigger, but a delayed run.
    external: bool = False

    def __str__(self) -> str:
        return f"{self.job}/{self.name}"


_last_planned: dict[int, tuple[StoredTrigger, tuple[PausedSpan, ...], Planned]] = {}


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
    instant = to_instant(now)
    passed = min(instant, since - 1)
    pauses = Pauses(to_datetime(passed))
    if zones is None:
        runs = scope.runs().filter(scheduled_for__lte=to_datetime(until)) if until else scope.runs()
        rows += coming_delayed_runs(runs, now, pauses)
    if ids is None and zones is None and until is None and len(_last_planned) > 2 * len(rows):
        _last_planned.clear()  # Most of what it holds has been deleted, or has run.
    return starting_after(passed, plan_each(rows, pauses, instant, unactivated_too))


def starting_after(instant: int, triggers: Iterable[Planned]) -> Iterator[Planned]:
    """Move each one's walk past the fires that start by `instant`."""
    for trigger in triggers:
        walk = trigger.walk
        yield trigger if walk.cursor + walk.jitter > instant else trigger._replace(walk=walk.starting_after(instant))


def plan_each(
    rows: Iterable[StoredTrigger], pauses: Pauses, now: int, unactivated_too: bool = False
) -> Iterator[Planned]:
    """Yield those with fires to come, each from its cursor. Few change between requests, so the rest are kept."""
    for row in rows:
        try:
            if row.next_due_at:
                spans, last = pauses.spans_of(row), _last_planned.get(row.id)
                if spans:  # Leave out those that are over and accounted for, which only some callers read.
                    spans = tuple(span for span in spans if span.last >= min(row.next_due_at // SECOND, now))
                if last is None or last[0] != row or last[1] != spans:
                    last = _last_planned[row.id] = row, spans, _planned(row, spans)
                yield last[2]
            elif unactivated_too and row.anchor is None:
                first = row.timing(now).table.next_after(now) or END_OF_TIME
                paused = PausedSpan(now, END_OF_TIME, PauseCause.PAUSED, "", began=now)
                yield _planned(row._replace(anchor=now, next_due_at=first * SECOND), (paused,))
        except ValueError:
            continue  # The scheduler has set it aside too.


def _planned(row: StoredTrigger, pauses: tuple[PausedSpan, ...]) -> Planned:
    timing = row.timing()
    table = timing.table
    # A maintenance pause applies to every trigger, but takes no fire from most, which are quicker without it.
    walk = row.walk(tuple(each for each in pauses if (table.next_after(each.first - 1) or END_OF_TIME) <= each.last))
    is_dense, is_weekly = not fires_once_a_minute_at_most(table), repeats_weekly(table)
    overlap = "allow" if row.external else row.overlap
    names = row.id, row.job_id, row.job, row.name
    return Planned(*names, overlap, timing, walk, is_dense, is_weekly, row.run_id, bool(row.external))


def definitions_version() -> tuple[object, ...]:
    """Return a key for caches: every edit and pause leaves an event, and the uuid tells one database from another."""
    newest_schedule = Subquery(Schedule.objects.order_by("-id").values("uuid")[:1])
    return Event.objects.values_list("id", newest_schedule).order_by("id").last() or ()
