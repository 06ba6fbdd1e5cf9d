"""What a clock change does to a schedule. What runs is read from the timetable; no policy is applied here."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from schedapp.timetable.instants import DAY, END_OF_TIME, YEAR
from schedapp.timetable.rules import Interval, WallClock, WallPattern
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted, local_clock, local_date, wall_clock, wall_date
from schedapp.timetable.zones import ClockChange, clock_changes, stretch_at, wall_of


class EffectKind(StrEnum):
    GAP = "dst_gap"
    REPEAT = "dst_repeat"
    DRIFT = "interval_drift"


@dataclass(frozen=True, slots=True)
class ClockEffect:
    code: EffectKind
    table: Timetable
    change: ClockChange
    wall: int  # The first wall time affected.
    count: int = 1  # How many wall times are.

    @property
    def message(self) -> str:
        """`Sun 14 Mar 2027 has no 02:30. This runs at 03:00 EDT.`"""
        return f"{self.cause} {self.outcome}"

    @property
    def cause(self) -> str:
        day, times = wall_date(self.wall), wall_clock(self.wall)
        if self.code == EffectKind.DRIFT:
            way = "forward" if self.change.offset_after > self.change.offset_before else "back"
            return f"The clocks go {way} on {local_date(self.change.at, self.table.zone)}."
        if self.count > 1:
            low, high = changed_walls(self.change)
            times = f"{wall_clock(low)} to {wall_clock(high - 60)}"
        return f"{day} has no {times}." if self.code == EffectKind.GAP else f"{times} happens twice on {day}."

    @property
    def outcome(self) -> str:
        at, before, after = self.change
        table, zone = self.table, self.table.zone
        if self.code == EffectKind.DRIFT:
            moved = wall_clock(self.wall + after - before)
            return f"This counts elapsed time, so its {wall_clock(self.wall)} run moves to {moved} local time."
        if self.code == EffectKind.GAP:
            if due := self.moved_to:
                merged = self.count > 1 or unfiltered_rule(table).pattern.next_from(due + after) == due + after
                return f"This runs {'once, at' if merged else 'at'} {local_clock(due, zone)}."
            return "That run is skipped." if self.count == 1 else f"Those {self.count:,} runs are skipped."
        size = before - after
        passes = [start for start in (at - size, at) if table.count(start, start + size - 1)]
        if not passes:
            return "This does not run."
        times = " and ".join(local_clock(table.next_after(start - 1) or start, zone) for start in passes)
        if self.count == 1:
            return f"This runs {'once' if len(passes) == 1 else 'twice'}, at {times}."
        total = table.count(at - size, at + size - 1)
        usual = "" if total == self.count else f" instead of {self.count:,}"
        return f"This runs {counted(total, 'time')}{usual}, from {times}."

    @property
    def moved_to(self) -> int | None:
        """The instant at which the times that a gap skips give a run, if they do."""
        if self.code != EffectKind.GAP:
            return None
        at = self.change.at
        due: int | None = unfiltered_rule(self.table).moved_into(stretch_at(self.table.zone, at), at, END_OF_TIME)
        return due if due and self.table.count(due, due) else None


def changed_walls(change: ClockChange) -> tuple[int, int]:
    """The wall times that are skipped or shown twice, from the first up to the second."""
    at, before, after = change
    return at + min(before, after), at + max(before, after)


def effect_of(table: Timetable, change: ClockChange) -> ClockEffect | None:
    """Return None if the schedule goes through this change of its zone's clocks as on any other day."""
    rule = unfiltered_rule(table)
    if isinstance(rule, Interval):
        return _drift(table, rule, change)
    if not isinstance(rule, WallClock):
        return None
    at, before, after = change
    low, high = changed_walls(change)
    wall = rule.pattern.next_from(low)
    if wall is None or wall >= high or (rule.pattern.frequent and _keeps_its_spacing(rule.pattern, low, high)):
        return None
    first, last = (at, at) if after > before else (wall - before, at + high - low - 1)
    if table.end < first or table.start > last:
        return None
    return ClockEffect(
        EffectKind.GAP if after > before else EffectKind.REPEAT, table, change, wall, rule.pattern.count(low, high)
    )


def coming_effects(table: Timetable, after: int) -> Iterator[ClockEffect]:
    """Yield the effects of the next 12 months' clock changes, soonest first."""
    for change in coming_changes(table.zone, after):
        effect = effect_of(table, change)
        # Inside a repeated hour, the second pass is still to come.
        if effect and (
            change.at > after or (effect.code == EffectKind.REPEAT and effect.wall - change.offset_after > after)
        ):
            yield effect


def coming_changes(zone: ZoneInfo, after: int) -> list[ClockChange]:
    """Return the zone's changes of the next 12 months, and one that has only just happened."""
    return [change for change in _changes_from(zone, after // DAY) if change.at <= after + YEAR]


@lru_cache(maxsize=2048)
def _changes_from(zone: ZoneInfo, day: int) -> tuple[ClockChange, ...]:
    return tuple(clock_changes(zone, (day - 1) * DAY, min((day + 1) * DAY + YEAR, END_OF_TIME)))


def unfiltered_rule(table: Timetable) -> Any:
    rule = table.rule
    while hasattr(rule, "rule"):  # Calendars wrap the rule that they filter.
        rule = rule.rule
    return rule


def _keeps_its_spacing(pattern: WallPattern, low: int, high: int) -> bool:
    """Whether the spans either side match at the same points, so that the time between runs stays the same."""
    size = high - low
    starts = (low - size, low, high)
    return len({((pattern.next_from(at) or 0) - at, pattern.count(at, at + size)) for at in starts}) == 1


def _drift(table: Timetable, rule: Interval, change: ClockChange) -> ClockEffect | None:
    has_local_times = DAY % rule.seconds == 0 or rule.seconds % DAY == 0
    if not has_local_times or (change.offset_after - change.offset_before) % rule.seconds == 0:
        return None
    following = rule.next_from(change.at)
    if following - rule.seconds < table.start or following > table.end:
        return None
    usual = following + change.offset_before
    if (wall_of(following, table.zone) - usual) % rule.seconds == 0:  # The clocks change back before it fires.
        return None
    return ClockEffect(EffectKind.DRIFT, table, change, usual)
