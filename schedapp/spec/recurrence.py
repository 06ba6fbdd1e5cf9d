"""A schedule's `rrule` together with its start and zone."""

from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from schedapp.spec.problems import InvalidInput
from schedapp.timetable.days import SEARCH_YEARS
from schedapp.timetable.instants import DAY, to_instant
from schedapp.timetable.moments import parse_moment, wall_time, wall_time_in
from schedapp.timetable.rrule.parts import parse_rrule, split_start
from schedapp.timetable.rrule.pattern import Recurrence
from schedapp.timetable.zones import get_zone, offset_at, stretch_at

# A rule without a start must fire whenever it is activated. These differ in weekday, day, month and leap year.
_TRIAL_STARTS = (wall_time(date(2001, 1, 1)), wall_time(date(2004, 8, 31)))


def lift_start(data: dict[str, Any]) -> dict[str, Any]:
    """Move a DTSTART that was pasted with the rule into the keys `start` and `timezone`."""
    rule, start, zone = split_start(data["rrule"])
    if start is None:
        return data
    if data.get("start"):
        raise InvalidInput("the rule has a DTSTART too; keep one of them", "start")
    given = data.get("timezone")
    if zone and given and str(given).strip().lower() != zone.lower():
        raise InvalidInput(f"the rule's DTSTART is in {zone[:60]}; use that zone here too", "timezone")
    return data | {"rrule": rule, "start": start} | ({"timezone": zone} if zone else {})


def start_wall(start: str, zone: ZoneInfo) -> int:
    return wall_time_in(parse_moment(start), zone)


def recurrence(rule: str, start: str | None, zone: ZoneInfo, anchor: int) -> Recurrence:
    """Build the rule's pattern. With no start it begins at midnight on the day of activation, and COUNT from then."""
    parts = parse_rrule(rule)
    begins = start_wall(start, zone) if start else anchor + offset_at(zone, anchor) + 1
    pattern = Recurrence(parts, begins if start else (begins - 1) // DAY * DAY)
    if parts.count:
        pattern.first, pattern.last = begins, pattern.nth_from(begins, parts.count) or pattern.last
    elif parts.until:
        pattern.last = _last_wall(parts.until, zone)
    return pattern


def _last_wall(until: date | datetime, zone: ZoneInfo) -> int:
    if not isinstance(until, datetime):
        return wall_time(until) + DAY - 1
    if until.tzinfo is None:
        return wall_time(until)
    stretch = stretch_at(zone, instant := to_instant(until))
    return (stretch.end - 1 if stretch.showing == "second" else instant) + stretch.offset


@lru_cache(maxsize=16_384)
def check_fires(rule: str, start: str | None, timezone: str) -> None:
    parts, zone = parse_rrule(rule), get_zone(timezone)
    origins = [start_wall(start, zone)] if start else _TRIAL_STARTS
    for origin in origins:
        pattern = Recurrence(parts, origin)
        if (first := pattern.next_from(origin)) is None:
            plainest = Recurrence(replace(parts, interval=1), _TRIAL_STARTS[0])
            if not start and plainest.next_from(_TRIAL_STARTS[0]) is not None:
                raise InvalidInput("whether this rule ever fires depends on when it starts; give it a start", "rrule")
            raise InvalidInput(f"this can never fire: no time in {SEARCH_YEARS} years fits all of its parts", "rrule")
        if start and parts.until and first > _last_wall(parts.until, zone):
            raise InvalidInput("this can never fire: UNTIL comes before its first time", "rrule")
        if parts.count and pattern.nth_from(origin, parts.count) is None:
            raise InvalidInput(f"COUNT would last over {SEARCH_YEARS} years; leave it out, or use max_fires", "rrule")
