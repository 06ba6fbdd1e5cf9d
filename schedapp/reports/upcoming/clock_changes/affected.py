"""Which triggers a coming clock change touches, cheaply enough to ask on every page."""

from datetime import datetime
from functools import lru_cache

from schedapp.models.queries.upcoming import read_triggers
from schedapp.models.timing import stored_timing
from schedapp.reports.upcoming.clock_changes import changes_by_zone
from schedapp.reports.upcoming.fires import Pauses, coming_timetable
from schedapp.reports.upcoming.planned import definitions_version
from schedapp.timetable.clock_effects import is_dst_affected
from schedapp.timetable.instants import DAY, to_datetime, to_instant


def affected_triggers(now: datetime) -> frozenset[int]:
    """Return the ids, of paused triggers too, for the next 12 months. A change counts until its day ends in UTC."""
    return _affected(to_instant(now) // DAY * DAY, definitions_version())


@lru_cache(maxsize=1)
def _affected(day: int, version: object) -> frozenset[int]:
    now, found = to_datetime(day), set()
    pauses = Pauses(now)
    for row in read_triggers(zones=list(changes_by_zone(day))):
        has_ended = row.anchor is not None and row.next_due_at is None
        if has_ended or not _is_affected(row.schedule, row.calendars, row.anchor or day, day):
            continue
        if not row.timing().spec.max_fires or is_dst_affected(coming_timetable(row, now, pauses), day):
            found.add(row.id)
    return frozenset(found)


@lru_cache(maxsize=65_536)
def _is_affected(schedule: str, calendars: str, anchor: int, day: int) -> bool:
    """This has a cache of its own, so that one edit does not make the next page look at every schedule again."""
    try:
        return is_dst_affected(stored_timing(schedule, calendars, anchor).table, day)
    except ValueError:  # The scheduler flags it, and the overview says so.
        return False
