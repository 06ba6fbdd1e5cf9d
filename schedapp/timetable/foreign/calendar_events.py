"""A recurring event as calendar programs export it, in iCalendar's lines (RFC 5545).

A field of one line turns pasted line breaks into spaces, so a property is found by its name, wherever it stands.
"""

import re
from datetime import date, datetime
from typing import Any

from schedapp.timetable.foreign.reading import Reading
from schedapp.timetable.instants import DAY
from schedapp.timetable.moments import parse_moment, wall_time
from schedapp.timetable.rrule.parts import parse_rrule, tidy_rrule
from schedapp.timetable.rrule.pattern import completed
from schedapp.timetable.zone_suggestions import windows_zone
from schedapp.timetable.zones import get_zone, zone_names

_NAMES = "DTSTART|RRULE|EXDATE|EXRULE|RDATE|RECURRENCE-ID"
_FOLD = re.compile(rf"(?:\r?\n[ \t]|  )(?!\s|{_NAMES}|FREQ=|BEGIN:|END:|DTEND|SUMMARY|UID:)", re.IGNORECASE)
_PROPERTY = re.compile(
    rf'\b({_NAMES})((?:;[A-Z-]+=(?:"[^"]{{0,100}}"|[^;:"]{{0,100}})){{0,5}})[:=]((?:[,;]\s*(?!{_NAMES})|(?!{_NAMES})\S)*)',
    re.IGNORECASE,
)


def from_calendar_event(text: str) -> list[Reading]:
    if not re.search(r"\b(FREQ=|DTSTART[;:])", text, re.IGNORECASE):
        return []
    # A zone's own definition has rules and starts too.
    text = re.sub(r"(?is)BEGIN:VTIMEZONE.*?(END:VTIMEZONE|\Z)", "", _FOLD.sub("", text))
    if "RRULE:" not in text.upper():
        text = re.sub(r"(?i)\bFREQ=", "RRULE:FREQ=", text, count=1)
    given: dict[str, list[tuple[str, str]]] = {}
    for name, parameters, value in _PROPERTY.findall(text):
        given.setdefault(name.upper(), []).append((parameters, "".join(value.upper().split()).strip(";,")))
    if others := sorted(given.keys() & {"RDATE", "EXRULE", "RECURRENCE-ID"}):
        advice = "name a calendar with blackouts" if others[0] == "EXRULE" else "add a trigger with `at` for each time"
        raise ValueError(f"{others[0]} is not supported; leave it out, and {advice}")
    starts, rules = given.get("DTSTART", []), given.get("RRULE", [])
    if len(starts) > 1 or len(rules) > 1 or not (starts or rules):
        raise ValueError("it must hold just one event, with one rule")
    start = _moments(*starts[0])[0] if starts else None
    left_out = [moment for found in given.get("EXDATE", []) for moment in _moments(*found)]
    zone = next(filter(None, (getattr(moment, "tzinfo", None) for moment in (start, *left_out))), None)
    keys: dict[str, Any] = {"rrule": tidy_rrule(rules[0][1])} if rules else {}
    if start:
        keys["start" if rules else "at"] = _local(start, zone).isoformat()
    if zone:
        keys["timezone"] = str(zone)
    if rules:
        only_time = _only_time_of_day(keys["rrule"], wall_time(start) if start else 0)
        times = [_local(moment, zone) for moment in left_out]
        # A whole day says the same, and still does if the rule is later moved to another hour.
        days = {time.isoformat()[: 10 if wall_time(time) % DAY == only_time else None] for time in times}
        keys |= {"except_at": sorted(days)} if days else {}
    return [Reading("a calendar's event" if starts or left_out else "a recurrence rule", keys)]


def _moments(parameters: str, values: str) -> list[date | datetime]:
    zone = None
    if named := re.search(r'(?i)TZID="?([^;"]+)', parameters):
        zone = get_zone(zone_names().get(named[1].lower()) or windows_zone(named[1]) or named[1])
    return [
        moment.replace(tzinfo=zone) if isinstance(moment, datetime) and not moment.tzinfo else moment
        for moment in map(parse_moment, values.split(","))
    ]


def _local(moment: date | datetime, zone: Any) -> date | datetime:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(zone).replace(tzinfo=None)
    return moment


def _only_time_of_day(rule: str, origin: int) -> int | None:
    parts = completed(parse_rrule(rule), origin)
    if len(parts.hours) == len(parts.minutes) == len(parts.seconds) == 1:
        return parts.hours[0] * 3600 + parts.minutes[0] * 60 + parts.seconds[0]
    return None
