"""Which triggers a coming clock change touches, cheaply enough to ask on every page."""

from datetime import datetime
from functools import lru_cache

from schedapp.models import sql
from schedapp.models.timing import stored_timing
from schedapp.reports.upcoming.planned import definitions_version, zone_named_in
from schedapp.timetable.clock_effects import coming_changes, is_dst_affected
from schedapp.timetable.instants import DAY, to_instant
from schedapp.timetable.zones import get_zone

# A schedule that names no zone is in UTC. A trigger that has ended has no cursor, though it was once activated.
_ZONED = """SELECT t.id, s.definition, s.calendars, t.anchor
    FROM schedapp_trigger t JOIN schedapp_schedule s ON s.id = t.schedule_id
    WHERE t.deleted_at IS NULL AND s.definition LIKE '%"timezone"%'
        AND (t.next_due_at IS NOT NULL OR t.anchor IS NULL)"""


def affected_triggers(now: datetime) -> frozenset[int]:
    """Their ids, paused ones too, over the next 12 months. A change counts until the end of its day in UTC."""
    return _affected(to_instant(now) // DAY * DAY, definitions_version())


@lru_cache(maxsize=1)
def _affected(day: int, version: object) -> frozenset[int]:
    rows = sql.query(_ZONED)
    return frozenset(key for key, schedule, calendars, anchor in rows if _is_affected(schedule, calendars, anchor, day))


@lru_cache(maxsize=65_536)
def _is_affected(schedule: str, calendars: str, anchor: int | None, day: int) -> bool:
    """Cached apart, so that one edit does not make the next page look at every schedule again."""
    try:
        if not coming_changes(get_zone(zone_named_in(schedule)), day):
            return False
        return is_dst_affected(stored_timing(schedule, calendars, anchor or day).table, day)
    except ValueError:  # The scheduler flags it, and the overview says so.
        return False
