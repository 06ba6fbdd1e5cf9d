"""What the preview draws: the list of fires, the dot calendar and the hour strip."""

from collections.abc import Sequence
from datetime import date, datetime
from itertools import islice
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from schedapp.spec.preview.fires import Preview
from schedapp.timetable.clock_effects import ClockEffect, EffectKind, changed_walls, coming_changes
from schedapp.timetable.days import day_at, day_start, weekday_of
from schedapp.timetable.instants import END_OF_TIME, to_date, to_datetime, to_instant
from schedapp.timetable.wording import counted, local_clock, local_date, local_moment, utc_offset, wall_clock
from schedapp.timetable.zones import wall_of
from schedapp.web.presenters.times import day_name

_WEEKS = 5
_MOST_DOTS = 3
_MOST_MARKS = 48
_HOUR = 3600


class FireRow(NamedTuple):
    starts: datetime
    day: str
    clock: str
    offset: str
    elsewhere: list[str]
    note: str
    struck: bool


def fire_rows(preview: Preview, zones: Sequence[ZoneInfo], delay: int) -> list[FireRow]:
    zone, entries = preview.table.zone, []
    for at, count, reason, moved_to in preview.excluded:
        note = f"{reason} ({count:,} fires)" if count > 1 else reason
        entries.append((at, f"{note}; moved to {local_moment(moved_to, zone)}" if moved_to else note, True))
    for at in map(to_instant, preview.fires):
        pause = preview.walk.pause_at(at)
        jitter = f"Starts at {local_clock(at + delay, zone)}" if delay else ""
        entries.append((at, pause.reason if pause else jitter, bool(pause)))
    return [
        FireRow(
            starts=to_datetime(at if struck else at + delay),
            day=local_date(at, zone),
            clock=local_clock(at, zone),
            offset=utc_offset(at, zone),
            elsewhere=[f"{local_date(at, other)[:3]} {local_clock(at, other)}" for other in zones],
            note=note,
            struck=struck,
        )
        for at, note, struck in sorted(entries)
    ]


class DayCell(NamedTuple):
    date: date
    fires: int
    excluded: str
    is_past: bool
    is_today: bool
    clocks_change: bool

    @property
    def dots(self) -> range:
        return range(self.fires if self.fires <= _MOST_DOTS else 0)

    @property
    def words(self) -> str:
        notes = [counted(self.fires, "fire"), self.excluded, "the clocks change" if self.clocks_change else ""]
        return f"{day_name(self.date)}: {', '.join(filter(None, notes))}"


def dot_calendar(preview: Preview) -> list[list[DayCell]]:
    """Five weeks from this Monday, or from the week of the first fire if that is later than they reach."""
    table, zone, after = preview.table, preview.table.zone, preview.after
    today = day_at(zone, after)
    monday = today - weekday_of(today)
    if preview.fires and (first := day_at(zone, to_instant(preview.fires[0]))) >= monday + 7 * _WEEKS:
        monday = first - weekday_of(first)
    starts = [min(day_start(zone, day), END_OF_TIME) for day in range(monday, monday + 7 * _WEEKS + 1)]
    reasons = {day_at(zone, left.at): left.reason for left in table.excluded(max(after, starts[0] - 1), starts[-1] - 1)}
    changes = {day_at(zone, change.at) for change in coming_changes(zone, after)}
    cells = [
        DayCell(
            date=to_date(day),
            fires=table.count(max(starts[index], after + 1), starts[index + 1] - 1),
            excluded=reasons.get(day, ""),
            is_past=day < today,
            is_today=day == today,
            clocks_change=day in changes,
        )
        for index, day in enumerate(range(monday, monday + 7 * _WEEKS))
    ]
    return [cells[index : index + 7] for index in range(0, len(cells), 7)]


class StripCell(NamedTuple):
    x: str
    width: str
    label: str
    kind: Literal["plain", "gap", "repeat"]


class HourStrip(NamedTuple):
    """Positions are percentages."""

    cells: list[StripCell]
    fires: list[str]
    dropped: list[str]  # Where the time that was asked for gives no run.


def hour_strip(effect: ClockEffect) -> HourStrip | None:
    """The hours around a clock change in the order that they pass, with a skipped hour put back in."""
    at, before, after = effect.change
    table, zone, size = effect.table, effect.table.zone, abs(after - before)
    if effect.code == EffectKind.DRIFT or size > 3 * _HOUR:
        return None
    is_gap = after > before
    low = changed_walls(effect.change)[0]
    first, last = (at - 2 * _HOUR, at + 2 * _HOUR) if is_gap else (at - size - _HOUR, at + size + 2 * _HOUR)
    gap = size if is_gap else 0
    whole = last - first + gap

    def percent(seconds: int) -> str:
        return f"{100 * seconds / whole:.2f}%"

    def position(instant: int) -> int:
        return instant - first + (gap if instant >= at else 0)

    cells, instant = [], first
    while instant < last:
        is_repeat = not is_gap and at - size <= instant < at + size
        length = size if is_repeat else _HOUR
        label = wall_clock(wall_of(instant, zone))
        cells.append(StripCell(percent(position(instant)), percent(length), label, "repeat" if is_repeat else "plain"))
        instant += length
    if is_gap:
        cells.append(StripCell(percent(at - first), percent(size), wall_clock(low), "gap"))
        dropped = [at - first + effect.wall - low]
    else:
        dropped = [position(due) for due in (effect.wall - before, effect.wall - after) if not table.count(due, due)]
    fires = list(islice(table.instants(first - 1, last - 1), _MOST_MARKS + 1))
    marks = [percent(position(due)) for due in fires] if len(fires) <= _MOST_MARKS else []
    return HourStrip(cells, marks, list(map(percent, dropped)))
