"""How an edit changes a trigger's coming fires: shown by the editor before Save, and by a dry-run deploy."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple, Protocol

from schedapp.models.timing import Timing
from schedapp.spec.calendar import closures_of
from schedapp.timetable.calendars import Closures
from schedapp.timetable.instants import DAY, END_OF_TIME, YEAR, to_datetime, to_instant
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import counted, local_moment

COUNTED_DAYS = 30
_SAME_IN_A_ROW = 60  # After so many fires that agree, days are counted instead of walked.


class FireChange(NamedTuple):
    kind: Literal["removed", "added", "moved"]
    old: datetime | None
    new: datetime | None
    text: str  # Each time in its schedule's own zone.


@dataclass(frozen=True)
class FireDiff:
    changes: list[FireChange] = field(default_factory=list)  # The first few of the next 12 months.
    more: bool = False
    count_before: int = 0  # Fires in the next `COUNTED_DAYS`.
    count_after: int = 0
    starts_at_once: int = 0

    @property
    def summary(self) -> str:
        if self.count_before == self.count_after:
            return f"{counted(self.count_after, 'fire')} in the next {COUNTED_DAYS} days, as before"
        return f"{counted(self.count_after, 'fire')} in the next {COUNTED_DAYS} days, instead of {self.count_before:,}"

    def lines(self) -> list[str]:
        """For a terminal or a CI log."""
        signs = {"removed": "-", "added": "+", "moved": "~"}
        lines = [f"! starts {counted(self.starts_at_once, 'run')} at once"] if self.starts_at_once else []
        lines += [f"{signs[change.kind]} {change.kind:<7} {change.text}" for change in self.changes]
        return [*lines, f"  ... {self.summary}"] if self.more else lines


class TriggerChange(Protocol):
    """A deploy's `Change`, which reports may not import."""

    before: Any
    after: Any
    starts_at_once: int
    next_fire_at: datetime | None
    fires_used: int


def diff_of(change: TriggerChange, now: datetime) -> FireDiff:
    return fire_diff(
        change.before,
        change.after,
        now,
        starts_at_once=change.starts_at_once,
        next_fire_at=change.next_fire_at,
        fires_used=change.fires_used,
    )


def fire_diff(
    before: dict[str, Any] | None,
    after: dict[str, Any] | None,
    now: datetime,
    *,
    starts_at_once: int = 0,
    next_fire_at: datetime | None = None,
    fires_used: int = 0,
    most: int = 5,
) -> FireDiff:
    """Compare the two sides of a trigger's `Change`. `fires_used` is its `fire_count` before the change."""
    instant = to_instant(now)
    old_timing, new_timing = (state and state["timing"] for state in (before, after))
    if old_timing == new_timing:
        return FireDiff(starts_at_once=starts_at_once)
    old = new = None
    if old_timing:
        old = _coming(_timing(old_timing, instant), instant, fires_used)
    if after and new_timing and (before or after["definition"].get("auto_activate", True)):
        timing = _timing(new_timing, instant)
        begins = max(instant, to_instant(next_fire_at) - int(timing.spec.jitter) - 1) if next_fire_at else instant
        new = _coming(timing, begins, fires_kept(before, fires_used) + starts_at_once)
    days = _days_that_may_differ(old_timing, new_timing, instant // DAY)
    changes = list(islice(_changes(old, new, instant, days), most + 1))
    counts = [table.count(instant + 1, instant + COUNTED_DAYS * DAY) if table else 0 for table in (old, new)]
    return FireDiff(changes[:most], len(changes) > most, counts[0], counts[1], starts_at_once)


def fires_kept(before: dict[str, Any] | None, fires_used: int) -> int:
    """Return what still counts towards `max_fires` after an edit. A limit that is new counts from nothing."""
    return fires_used if before and before["timing"] and "max_fires" in before["timing"]["schedule"] else 0


def _timing(snapshot: dict[str, Any], now: int) -> Timing:
    """A trigger that has never been active has no anchor: it is read as if activated now."""
    return Timing.of(snapshot["schedule"], snapshot["calendars"], snapshot["anchor"] or now)


def _coming(timing: Timing, after: int, fires_used: int) -> Timetable:
    table = timing.walk(timing.table.next_after(after), fires_used).timetable(after)
    return replace(table, start=max(table.start, after + 1))


def _next(table: Timetable | None, after: int) -> int:
    return (table and table.next_after(after)) or END_OF_TIME


def _days_that_may_differ(old: dict[str, Any] | None, new: dict[str, Any] | None, today: int) -> Sequence[int]:
    """A calendar can have hundreds of triggers, and most lose or gain fires only on the days that it changes."""
    if old and new and old | {"calendars": new["calendars"]} == new:
        schedule = new["schedule"]
        if not schedule.keys() & {"on_excluded", "business_day", "max_fires"}:
            return _days_changed(
                *(closures_of(schedule.get("calendar", []), each["calendars"]) for each in (old, new)), today
            )
    return _year_from(today)


@lru_cache(maxsize=64)
def _days_changed(old: Closures, new: Closures, today: int) -> list[int]:
    return [day for day in _year_from(today) if bool(old.reason(day)) != bool(new.reason(day))]


def _year_from(today: int) -> range:
    return range(today - 1, today + YEAR // DAY + 2)


def _changes(old: Timetable | None, new: Timetable | None, after: int, days: Sequence[int]) -> Iterator[FireChange]:
    was, will, same = _next(old, after), _next(new, after), 0
    # A first fire is shown however far off it is.
    horizon = min(max(after + YEAR, *(due for due in (was, will, 0) if due < END_OF_TIME)), END_OF_TIME - 1)
    while min(was, will) <= horizon:
        if old and new and was == will:
            same += 1
            agreed = was if same < _SAME_IN_A_ROW else _agree_until(old, new, was, horizon)
            # With a day's margin, since those days are in the schedule's zone.
            index = bisect_left(days, agreed // DAY - 1)
            agreed = max(agreed, (days[index] - 1) * DAY if index < len(days) else after + YEAR)
            was, will, same = _next(old, agreed), _next(new, agreed), same % _SAME_IN_A_ROW
        elif old and new and _is_move(old, new, was, will):
            text = f"{local_moment(was, old.zone)} to {local_moment(will, new.zone)}"
            yield FireChange("moved", to_datetime(was), to_datetime(will), text)
            was, will = _next(old, was), _next(new, will)
        elif old and was < will:
            yield FireChange("removed", to_datetime(was), None, local_moment(was, old.zone))
            was = _next(old, was)
        elif new:
            yield FireChange("added", None, to_datetime(will), local_moment(will, new.zone))
            will = _next(new, will)


def _is_move(old: Timetable, new: Timetable, was: int, will: int) -> bool:
    """Neither time is in the other schedule, and they are nearer to each other than to their own next fires."""
    if END_OF_TIME in (was, will) or old.count(will, will) or new.count(was, was):
        return False
    return 2 * abs(will - was) <= min(_next(old, was) - was, _next(new, will) - will)


def _agree_until(old: Timetable, new: Timetable, after: int, horizon: int) -> int:
    """Skips days in which both have the same first fire and as many fires, then narrows to the difference."""

    def agree(start: int, end: int) -> bool:
        return _next(old, start) == _next(new, start) and old.count(start + 1, end) == new.count(start + 1, end)

    while after < horizon and agree(after, after + DAY):
        after = max(after + DAY, _next(old, after) - 1)
    end = after + DAY
    while after < horizon and end - after > 1:
        middle = (after + end) // 2
        after, end = (middle, end) if agree(after, middle) else (after, middle)
    return after
