"""Edits that take a schedule out of the way of clock changes."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from schedapp.timetable.clock_effects import ClockEffect, EffectKind, changed_walls, coming_changes
from schedapp.timetable.cron.fields import WEEKDAY_NAMES
from schedapp.timetable.durations import parse_duration
from schedapp.timetable.instants import DAY, to_datetime
from schedapp.timetable.lint.cron_fields import Position, cron_of, with_fields
from schedapp.timetable.lint.findings import Fix
from schedapp.timetable.moments import parse_moment
from schedapp.timetable.rrule.parts import FREQUENCIES, parse_rrule, with_parts
from schedapp.timetable.wording import wall_clock
from schedapp.timetable.zones import wall_of

_HOUR = 3600
_USE_UTC = Fix("Use UTC, whose clocks never change", {"timezone": "UTC"})


def clock_fix(effect: ClockEffect, written: Mapping[str, Any], after: int) -> Fix:
    if effect.code == EffectKind.DRIFT:
        return _by_the_clock(effect, written, after)
    unsafe = set[int]()
    for change in coming_changes(effect.table.zone, after):
        low, high = changed_walls(change)
        unsafe |= {wall // _HOUR % 24 for wall in range(low, high, 900)}
    hour = effect.wall // _HOUR % 24
    # Later is preferred: what a job reads is more likely to be ready.
    safe = min(set(range(24)) - unsafe, key=lambda other: (abs(other - hour) + (other < hour), -other), default=hour)
    changes = _moved(written, hour, safe, unsafe) if safe != hour else None
    return Fix(f"Move it to {wall_clock(effect.wall + (safe - hour) * _HOUR)}", changes) if changes else _USE_UTC


def _moved(written: Mapping[str, Any], hour: int, safe: int, unsafe: set[int]) -> dict[str, Any] | None:
    def hours_field(hours: set[int]) -> str | None:
        is_movable = hours & unsafe == {hour} and safe not in hours and len(hours) <= 4
        return ",".join(map(str, sorted(hours - {hour} | {safe}))) if is_movable else None

    if pattern := cron_of(written):
        field = hours_field(set(pattern.hours))
        return with_fields(pattern, {Position.HOUR: field}) if field else None
    parts = parse_rrule(rule) if (rule := written.get("rrule", "")) else None
    if parts and parts.period < DAY and not parts.hours:
        return None
    # A rule with no BYHOUR takes its hour from its start.
    key = "start" if parts else "at"
    moment = parse_moment(written[key]) if written.get(key) and not (parts and parts.hours) else None
    if isinstance(moment, datetime) and not moment.tzinfo:
        return {key: moment.replace(hour=safe).isoformat()}
    hours = parts and hours_field(set(parts.hours or [hour]))
    return {"rrule": with_parts(rule, BYHOUR=hours)} if hours else None


def _by_the_clock(effect: ClockEffect, written: Mapping[str, Any], after: int) -> Fix:
    """The same local times as the interval has before the change: in cron, if that can say them."""
    table, label = effect.table, "Keep it at the same local time"
    first = table.next_after(after) or after
    seconds = int(parse_duration(written["every"]))
    local = to_datetime(wall_of(first, table.zone) if first < effect.change.at else effect.wall)
    if seconds % _HOUR or (seconds > DAY and seconds != 7 * DAY):
        freq = next(freq for freq in ("DAILY", "MINUTELY", "SECONDLY") if not seconds % FREQUENCIES[freq])
        rule, start = f"FREQ={freq};INTERVAL={seconds // FREQUENCIES[freq]}", local.replace(tzinfo=None)
        return Fix(label, {"every": None, "rrule": rule, "start": start.isoformat()})
    step = min(seconds // _HOUR, 24)
    hours = ",".join(map(str, range(local.hour % step, 24, step))) if step > 1 else "*"
    weekday = WEEKDAY_NAMES[local.isoweekday() % 7][:3].upper() if seconds > DAY else "*"
    return Fix(label, {"every": None, "cron": f"{local.minute} {hours} * * {weekday}"})
