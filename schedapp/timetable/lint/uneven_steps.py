"""A cron step such as `*/7` that does not divide its field, and so leaves a gap of another length in each cycle."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.instants import DAY, YEAR, to_date, to_datetime
from schedapp.timetable.lint.cron_fields import Position, cron_of, field_of, with_fields
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix
from schedapp.timetable.moments import wall_time
from schedapp.timetable.rrule.parts import with_lists
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted, local_moment
from schedapp.timetable.zones import first_reached, wall_of

_MOST_TRIED = 70  # Cycles of a field in which to look for an example.


@dataclass(frozen=True)
class _Unit:
    name: str
    parent: str
    position: Position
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
    _Unit("second", "minute", Position.SECOND, low=0, size=60, seconds=1),
    _Unit("minute", "hour", Position.MINUTE, low=0, size=60, seconds=60),
    _Unit("hour", "day", Position.HOUR, low=0, size=24, seconds=3600),
    _Unit("day", "month", Position.DAY, low=1, size=31, seconds=DAY),
    _Unit("month", "year", Position.MONTH, low=1, size=12, seconds=0),
)


def lint_steps(table: Timetable, written: Mapping[str, Any], after: int) -> list[Finding]:
    if not cron_of(written):
        return []
    return [finding for unit in _UNITS if (finding := _uneven_step(table, written, unit, after))]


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
            return Finding(
                FindingKind.UNEVEN_STEP, message, to_datetime(due), _even_fix(table, written, unit, step, after)
            )
    return None


def _even_fix(table: Timetable, written: Mapping[str, Any], unit: _Unit, step: int, after: int) -> Fix | None:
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
