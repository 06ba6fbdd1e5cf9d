"""The traps of cron's own syntax."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from schedapp.timetable.cron.fields import WEEKDAY_NAMES
from schedapp.timetable.cron.pattern import CronPattern, parse_cron
from schedapp.timetable.days import day_start
from schedapp.timetable.instants import DAY, YEAR, to_date, to_datetime
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix
from schedapp.timetable.moments import wall_time
from schedapp.timetable.rrule.parts import with_lists
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted, local_date, local_moment, wall_clock, wall_date, wall_of
from schedapp.timetable.zones import first_reached

_MOST_TRIED = 70  # Cycles of a field in which to look for an example.


def lint_cron(table: Timetable, written: Mapping[str, Any], after: int) -> list[Finding]:
    if not (pattern := cron_of(written)):
        return []
    found = [_day_or(table, pattern, after), _every_minute(table, pattern, after)]
    found += [_uneven_step(table, written, unit, after) for unit in _UNITS]
    return [finding for finding in found if finding]


def cron_of(written: Mapping[str, Any]) -> CronPattern | None:
    """Return the pattern of a schedule's `cron` key, if it has one."""
    return None if written.get("cron") in (None, "@once") else parse_cron(written["cron"])


def field_of(pattern: CronPattern, position: int) -> str:
    """Return a field's text. Positions are Quartz's, where 0 is the second and 5 the weekday."""
    return ["0", *pattern.fields][position + (len(pattern.fields) > 5)]


def with_fields(pattern: CronPattern, changed: dict[int, str]) -> dict[str, Any]:
    first = 0 if len(pattern.fields) > 5 else 1
    return {"cron": " ".join(changed.get(position, text) for position, text in enumerate(pattern.fields, first))}


def _day_or(table: Timetable, pattern: CronPattern, after: int) -> Finding | None:
    if not pattern.dates.either:
        return None
    for due in _first_each_day(table, after):
        day = wall_of(due, table.zone) // DAY
        both = replace(pattern.dates, either=False, years=(to_date(day).year,))
        if pattern.dates.next_from(day) == day != both.next_from(day):
            message = (
                f"With both day fields set, cron runs when either matches: on day {field_of(pattern, 3)} of the month, "
                f"and also on weekday {field_of(pattern, 5)}. So it runs on {local_date(due, table.zone)}, "
                "which fits only one."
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
        return Fix(label, with_fields(pattern, {3 if len(dates.days) == 31 else 5: "*"}))
    week = dates.days[0] // 7
    if dates.days == tuple(range(week * 7 + 1, week * 7 + 8)):
        return Fix(label, with_fields(pattern, {3: "*", 5: ",".join(f"{name}#{week + 1}" for name in names)}))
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

    changed = {}
    if field_of(pattern, 1) == "*" and are_lone(pattern.hours):
        changed[1] = "0"
    if field_of(pattern, 0) == "*" and (changed or are_lone(pattern.minutes)):
        changed[0] = "0"
    if not changed:
        return None
    unit, span = ("second" if 0 in changed else "minute"), (3600 if 1 in changed else 60)
    due = table.next_after(after) or after
    start = due - wall_of(due, table.zone) % span
    wall, fix = wall_of(start, table.zone), with_fields(pattern, changed)
    message = (
        f"This runs every {unit} from {wall_clock(wall)} to {wall_clock(wall + span - (1 if 0 in changed else 60))}: "
        f"{pattern.count(wall, wall + span):,} times in a row, next on {wall_date(wall)}. "
        f"To run once, write {fix['cron']}."
    )
    return Finding(FindingKind.EVERY_MINUTE, message, to_datetime(due), Fix(f"Run once, at {wall_clock(wall)}", fix))


@dataclass(frozen=True)
class _Unit:
    name: str
    parent: str
    position: int
    low: int
    size: int
    seconds: int  # Zero if it has no one length.

    def count_until(self, wall: int) -> int:
        """Count the units up to a wall time."""
        moment = to_datetime(wall)
        return wall // self.seconds if self.seconds else moment.year * 12 + moment.month

    def next_cycle(self, wall: int) -> int:
        """Return the wall time at which the field next starts again."""
        day = to_date(wall // DAY)
        if self.parent == "year":
            return wall_time(date(day.year + 1, 1, 1))
        if self.parent == "month":
            return wall_time(date(day.year + day.month // 12, day.month % 12 + 1, 1))
        cycle = self.size * self.seconds
        return (wall // cycle + 1) * cycle


_UNITS = (
    _Unit("second", "minute", position=0, low=0, size=60, seconds=1),
    _Unit("minute", "hour", position=1, low=0, size=60, seconds=60),
    _Unit("hour", "day", position=2, low=0, size=24, seconds=3600),
    _Unit("day", "month", position=3, low=1, size=31, seconds=DAY),
    _Unit("month", "year", position=4, low=1, size=12, seconds=0),
)


def _uneven_step(table: Timetable, written: Mapping[str, Any], unit: _Unit, after: int) -> Finding | None:
    pattern = parse_cron(written["cron"])
    text = field_of(pattern, unit.position)
    span, slash, step_text = text.partition("/")
    if not slash or "," in text or ("-" in span and span != f"{unit.low}-{unit.low + unit.size - 1}"):
        return None  # A step over a stated range says where it stops.
    step = int(step_text)
    if step == 1 or (unit.name != "day" and unit.size % step == 0):
        return None
    if unit.name == "day" and len(pattern.dates.weekdays) < 7:
        return None
    walls = Timetable(pattern, table.zone)
    due = table.next_after(after)
    for _ in range(_MOST_TRIED):
        if due is None or due > after + YEAR:
            break
        cycle = unit.next_cycle(wall_of(due, table.zone))
        last, first = walls.last_until(cycle - 1), pattern.next_from(cycle)
        due = table.next_after(max(due, first_reached(table.zone, cycle) - 1))
        if last is None or first is None or due is None or wall_of(due, table.zone) != first:
            continue
        if (gap := unit.count_until(first) - unit.count_until(last)) != step and first < unit.next_cycle(cycle):
            earlier = local_moment(first_reached(table.zone, last), table.zone)
            message = (
                f"{text} does not mean every {counted(step, unit.name)}: the count starts again each {unit.parent}. "
                f"{earlier} is followed by {local_moment(due, table.zone)}, {counted(gap, unit.name)} later."
            )
            return Finding(FindingKind.UNEVEN_STEP, message, to_datetime(due), _even(table, written, unit, step, after))
    return None


def _even(table: Timetable, written: Mapping[str, Any], unit: _Unit, step: int, after: int) -> Fix | None:
    pattern = parse_cron(written["cron"])
    larger = [field_of(pattern, position) for position in range(unit.position + 1, 6)] + pattern.fields[6:]
    smaller = (pattern.seconds, pattern.minutes, pattern.hours)[: unit.position]
    is_always = set(larger) <= {"*", "?"} and not written.get("business_day")
    if unit.seconds and is_always and (unit.name == "day" or all(len(values) == 1 for values in smaller)):
        start = to_datetime(wall_of(table.next_after(after) or after, table.zone)).replace(tzinfo=None)
        changes: dict[str, Any] = {"cron": None, "start": start.isoformat()}
        if unit.name == "day":  # Days of elapsed time would lose its time of day when the clocks change.
            times = dict(zip(("BYSECOND", "BYMINUTE", "BYHOUR"), smaller, strict=True))
            changes["rrule"] = with_lists(f"FREQ=DAILY;INTERVAL={step}", {k: v for k, v in times.items() if len(v) > 1})
        else:
            changes["every"] = f"{step}{unit.name[0]}"
            changes |= {key: None for key in ("on_gap", "on_repeat") if key in written}
        return Fix(f"Run exactly every {counted(step, unit.name)}", changes)
    if unit.name == "day" or step > unit.size:
        return None
    even = min((size for size in range(1, unit.size + 1) if unit.size % size == 0), key=lambda size: abs(size - step))
    return Fix(f"Run every {counted(even, unit.name)}", with_fields(pattern, {unit.position: f"*/{even}"}))
