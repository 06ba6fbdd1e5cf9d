"""Recognises which tool a pasted schedule was written for."""

import re
from collections.abc import Callable
from functools import partial

from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.durations import format_duration, parse_duration
from schedapp.timetable.foreign.calendar_events import from_calendar_event
from schedapp.timetable.foreign.crons import from_aws, from_crontab_line, from_jenkins, from_numbered_weekday
from schedapp.timetable.foreign.on_calendar import SHORTHANDS, from_on_calendar
from schedapp.timetable.foreign.reading import Reading
from schedapp.timetable.foreign.time_spans import parse_time_span
from schedapp.timetable.moments import parse_moment
from schedapp.timetable.zones import get_zone

MAX_PASTED_LENGTH = 50_000
# What is copied along with an expression: comments, its key in a manifest or a unit, a Jenkinsfile's call, and quotes.
_WRAPPERS = (
    re.compile(r"(?s)#[^\n]*\n(.*)"),
    re.compile(r'(?is)(?:- *)?"?(?:cron|schedule|schedule_?expression|OnCalendar)"? *[:=](.*)'),
    re.compile(r"""(?s)cron ?\( *(['"].*['"]) *\)"""),
    re.compile(r"""(?s)["'`“‘]([^"'`”’]*)["'`”’],?(?: +#.*)?"""),
)
_ZONE = re.compile(r"""(?is)(?:CRON_)?TZ *= *["']?([^\s"']+)["']?\s+(.*)""")
# A weekday, a time or a date that an unfinished cron expression could not begin with.
_STARTS_ON_CALENDAR = re.compile(
    r"(?i)(mon|tue|wed|thu|fri|sat|sun)([a-z]*day)?\b|[0-9*.,/-]*([:~]|\*-|-\*|[0-9]{4}-|-[0-9.,/]+ \S*:)"
)


def readings(text: str, seed: str = "") -> list[Reading]:
    """Return every way to read the text, or none if no tool's spelling is recognised in it.

    Raise `ValueError` if it is a tool's but has a fault. `seed`, such as a job's name, varies the choice for an H.
    """
    if len(text) > MAX_PASTED_LENGTH:
        return []
    zoned = _ZONE.fullmatch(_unwrapped(text))
    expression = _unwrapped(zoned[2] if zoned else text)
    if not (found := _read(expression, seed)) and expression != text.strip():
        parse_cron(expression)  # It names the fault, where the whole text would be blamed for its wrapping.
    if not zoned:
        return found
    zone = {"timezone": get_zone(zoned[1]).key}
    return [each._replace(tool=f"{each.tool} with a zone", keys=each.keys | zone) for each in found]


def refusal(found: list[Reading]) -> str:
    """Return the message for a place that takes only our own keys."""
    if len(found) > 1:
        return "this has two readings; write " + ", or ".join(f"{each.written} for {each.tool}" for each in found)
    [only] = found
    command = f", and give the job the command {only.command}" if only.command else ""
    return f"this is {only.tool}; write {only.written}{command}"


def _unwrapped(text: str) -> str:
    text = text.removeprefix("\ufeff").strip()
    for wrapper in _WRAPPERS:
        if found := wrapper.fullmatch(text):
            text = found[1].strip()
    return text


def _read(text: str, seed: str) -> list[Reading]:
    readers: tuple[tuple[str, Callable[[str], list[Reading]]], ...] = (
        ("", _plain),
        ("an interval", _interval),
        ("AWS's single time", _single_time),
        ("AWS's cron", from_aws),
        ("Jenkins's cron", partial(from_jenkins, seed=seed)),
        ("", from_numbered_weekday),
        ("a crontab line", from_crontab_line),
        ("a calendar's event", from_calendar_event),
        ("systemd's OnCalendar", _on_calendar),
    )
    for tool, read in readers:
        try:
            if found := read(text):
                return found
        except ValueError as error:
            if tool:  # The others have no sign of their own, so a fault only means that it is not theirs.
                raise ValueError(f"read as {tool}: {error}") from None
    return []


def _plain(text: str) -> list[Reading]:
    """One of our own spellings, which was wrapped or put under another key."""
    if re.fullmatch(r"(?i)(every )?[0-9][0-9a-z ]*[a-z]", text):
        return [Reading("an interval", _every(parse_duration(text.lower().removeprefix("every "))))]
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]+Z?", text):
        return [Reading("a single time", {"at": parse_moment(text).isoformat()})]
    parse_cron(text)
    return [Reading("a cron expression", {"cron": " ".join(text.split())})]


def _interval(text: str) -> list[Reading]:
    if found := re.fullmatch(r"(?i)@every\b(.*)", text):
        return [Reading("Go's @every", _every(parse_time_span(found[1].lower())))]
    if found := re.fullmatch(r"(?i)rate ?\((.*)\)", text):
        if not re.fullmatch(r"(?i) *[0-9]+ *(minute|hour|day)s? *", found[1]):
            raise ValueError("a rate is a whole number of minutes, hours or days, such as rate(5 minutes)")
        return [Reading("AWS's rate", _every(parse_duration(found[1])))]
    return []


def _every(seconds: float) -> dict[str, str]:
    if seconds < 1 or seconds % 1:
        raise ValueError("use whole seconds, from 1s up")
    return {"every": format_duration(seconds)}


def _single_time(text: str) -> list[Reading]:
    found = re.fullmatch(r"(?i)at\((.*)\)", text)
    return [Reading("AWS's single time", {"at": parse_moment(found[1]).isoformat()})] if found else []


def _on_calendar(text: str) -> list[Reading]:
    words = text.lower().split()
    if not 1 <= len(words) <= 4 or not (words[0] in SHORTHANDS or _STARTS_ON_CALENDAR.match(text)):
        return []
    keys, *more = from_on_calendar(text)
    if more:
        raise ValueError("its years need a trigger each; paste one year, or one range of years, at a time")
    notes = ["systemd's week starts on Monday. Cron's @weekly runs on Sunday."] if "weekly" in text.lower() else []
    if "timezone" not in keys:
        notes.append("systemd reads it in its machine's time zone, so check the zone here.")
    return [Reading("systemd's OnCalendar", keys, tuple(notes))]
