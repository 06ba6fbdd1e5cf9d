"""Two traps of cron's syntax: day fields of which either may match, and a `*` that was meant as `0`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from schedapp.timetable.cron.fields import WEEKDAY_NAMES
from schedapp.timetable.cron.pattern import CronPattern
from schedapp.timetable.days import day_start
from schedapp.timetable.instants import DAY, YEAR, to_date, to_datetime
from schedapp.timetable.lint.cron_fields import Position, cron_of, field_of, with_fields
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix
from schedapp.timetable.rrule.parts import with_lists
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_date, wall_clock, wall_date
from schedapp.timetable.zones import wall_of


def lint_cron(table: Timetable, written: Mapping[str, Any], after: int) -> list[Finding]:
    if not (pattern := cron_of(written)):
        return []
    found = [_day_or(table, pattern, after), _every_minute(table, pattern, after)]
    return [finding for finding in found if finding]


def _day_or(table: Timetable, pattern: CronPattern, after: int) -> Finding | None:
    if not pattern.dates.either:
        return None
    for due in _first_each_day(table, after):
        day = wall_of(due, table.zone) // DAY
        both = replace(pattern.dates, either=False, years=(to_date(day).year,))
        if pattern.dates.next_from(day) == day != both.next_from(day):
            message = (
                f"With both day fields set, cron runs when either matches: on day {field_of(pattern, Position.DAY)} "
                f"of the month, and also on weekday {field_of(pattern, Position.WEEKDAY)}. "
                f"So it runs on {local_date(due, table.zone)}, which fits only one."
            )
            return Finding(FindingKind.DAY_OR, message, to_datetime(due), _both_days(pattern))
    return None


def _first_each_day(table: Timetable, after: int) -> Iterator[int]:
    due = table.next_after(after)
    while due is not None and due <= after + YEAR:
        yield due
        due = table.next_after(max(due, day_start(table.zone, wall_of(due, table.zone) // DAY + 1) - 1))


def _both_days(pattern: CronPattern) -> Fix | None:
    dates, label = pattern.dates, "Run only when both match"
    if dates.special_days or dates.special_weekdays or not replace(dates, either=False).can_match():
        return None
    names = [WEEKDAY_NAMES[day][:3].upper() for day in dates.weekdays]
    if len(dates.days) == 31 or len(names) == 7:
        return Fix(label, with_fields(pattern, {Position.DAY if len(dates.days) == 31 else Position.WEEKDAY: "*"}))
    week = dates.days[0] // 7
    if dates.days == tuple(range(week * 7 + 1, week * 7 + 8)):
        nth_weekdays = ",".join(f"{name}#{week + 1}" for name in names)
        return Fix(label, with_fields(pattern, {Position.DAY: "*", Position.WEEKDAY: nth_weekdays}))
    parts: dict[str, Iterable[object]] = {
        "BYMONTH": dates.months if len(dates.months) < 12 else (),
        "BYMONTHDAY": dates.days,
        "BYDAY": [name[:2] for name in names],
        "BYHOUR": pattern.hours,
        "BYMINUTE": pattern.minutes,
    }
    return Fix(label, {"cron": None, "rrule": with_lists("FREQ=MONTHLY", parts)})


def _every_minute(table: Timetable, pattern: CronPattern, after: int) -> Finding | None:
    """Warn of `* 9`, which is usually a slip for `0 9`. A span such as `* 9-17` is taken to be meant."""

    def are_lone(values: tuple[int, ...]) -> bool:
        return not any(value + 1 in values for value in values)

    each_minute = field_of(pattern, Position.MINUTE) == "*" and are_lone(pattern.hours)
    each_second = field_of(pattern, Position.SECOND) == "*" and (each_minute or are_lone(pattern.minutes))
    if not (each_minute or each_second):
        return None
    changed: dict[int, str] = {Position.MINUTE: "0"} if each_minute else {}
    changed |= {Position.SECOND: "0"} if each_second else {}
    unit, step = ("second", 1) if each_second else ("minute", 60)
    span = 3600 if each_minute else 60
    due = table.next_after(after) or after
    start = due - wall_of(due, table.zone) % span
    wall, fix = wall_of(start, table.zone), with_fields(pattern, changed)
    message = (
        f"This runs every {unit} from {wall_clock(wall)} to {wall_clock(wall + span - step)}: "
        f"{pattern.count(wall, wall + span):,} times in a row, next on {wall_date(wall)}. "
        f"To run once, write {fix['cron']}."
    )
    return Finding(FindingKind.EVERY_MINUTE, message, to_datetime(due), Fix(f"Run once, at {wall_clock(wall)}", fix))
