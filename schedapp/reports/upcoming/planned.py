"""Every trigger that has fires to come, with its walk, kept light enough for ten thousand."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from schedapp.models import Event, Schedule
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND
from schedapp.models.queries.upcoming import read_triggers
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.models.timing import Timing
from schedapp.reports.upcoming.fires import Pauses
from schedapp.timetable.instants import END_OF_TIME, to_instant
from schedapp.timetable.walk import PausedSpan, Walk


class Planned(NamedTuple):
    id: int
    job_id: int
    job: str
    name: str
    overlap: str
    timing: Timing
    walk: Walk  # From its first fire that starts after now.

    def __str__(self) -> str:
        return f"{self.job}/{self.name}"


def planned_triggers(
    now: datetime,
    scope: Scope = EVERYTHING,
    *,
    until: int | None = None,
    in_zones: Callable[[str], bool] | None = None,
    unactivated_too: bool = False,
) -> Iterator[Planned]:
    """`until` and `in_zones` leave triggers out early, which spares reading their schedules.

    A trigger that was never activated is read as if it had been now, and paused at once.
    """
    ids = None if scope == EVERYTHING else scope.trigger_ids()
    rows = read_triggers(ids=ids, starting_before=until and (until + 1) * SECOND)
    pauses, instant = Pauses(now), to_instant(now)
    has_pauses = pauses.exist()
    for row in rows:
        is_wanted = row.next_due_at or (unactivated_too and row.anchor is None)
        if not is_wanted or (in_zones and not in_zones(row.timezone)):
            continue
        try:
            timing = row.timing(instant)
        except ValueError:
            continue  # The scheduler has set it aside too.
        spans = [span for span in pauses.spans_of(row) if _matters(span, timing)] if has_pauses else []
        if row.next_due_at:
            cursor: int | None = row.next_due_at // SECOND
        else:
            cursor = timing.table.next_after(instant)
            spans.append(PausedSpan(instant, END_OF_TIME, PauseCause.PAUSED, "", began=instant))
        walk = timing.walk(cursor, row.fire_count, row.jitter // SECOND, spans).starting_after(instant)
        yield Planned(row.id, row.job_id, row.job, row.name, row.overlap, timing, walk)


def _matters(pause: PausedSpan, timing: Timing) -> bool:
    """A maintenance pause applies to every trigger, but takes no fire from most, which are quicker without it."""
    return pause.last == END_OF_TIME or (timing.table.next_after(pause.first - 1) or END_OF_TIME) <= pause.last


def definitions_version() -> tuple[object, ...]:
    """Return a key for caches: every edit and pause leaves an event, and the uuid tells one database from another."""
    return Event.objects.values_list("id").order_by("id").last(), Schedule.objects.values_list("uuid").last()
