"""A schedule as one trigger follows it, in the form that is stored and snapshotted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from schedapp.models.fields import to_json
from schedapp.spec.schedule import ScheduleSpec, read_saved_schedule
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan, Walk


@dataclass(frozen=True, slots=True, eq=False)  # Hashed by identity, so that it can be the key of a cache.
class Timing:
    """Everything that due times depend on. Shared between callers: treat it, and its timetable, as read-only."""

    spec: ScheduleSpec
    calendars: dict[str, Any]
    anchor: int
    table: Timetable

    @classmethod
    def of(cls, schedule: dict[str, Any], calendars: dict[str, Any], anchor: int) -> "Timing":
        """Return the timing of a stored schedule, or of a snapshot: `Timing.of(**snapshot)`."""
        return stored_timing(to_json(schedule), to_json(calendars), anchor)

    def snapshot(self) -> dict[str, Any]:
        return {"schedule": self.spec.own_schedule(), "calendars": self.calendars, "anchor": self.anchor}

    def walk(
        self,
        cursor: int | None,
        fires_used: int = 0,
        jitter: int = 0,
        pauses: Sequence[PausedSpan] = (),
        last_due: int = 0,
    ) -> Walk:
        return Walk.at(self.table, cursor, self.spec.max_fires, fires_used, jitter, pauses, last_due)

    def unbounded(self) -> Timetable:
        """Return the same timetable, whatever the schedule's `start`."""
        return replace(self.table, start=0) if self.table.start else self.table

    def interval_start(self, due: int) -> int:
        """Return the due time before this one, or this one if there is none."""
        return _interval_start(self, due)


@lru_cache(maxsize=256)
def _interval_start(timing: Timing, due: int) -> int:
    """Searching backwards costs more than all the rest of a fire, and triggers that fire together are often alike."""
    previous = timing.unbounded().last_until(due - 1)
    return due if previous is None else previous


def readable_timing(snapshot: dict[str, Any] | None) -> Timing | None:
    """Read the copy that a skip or an event keeps. An upgrade may have dropped the zone that it names."""
    try:
        return Timing.of(**snapshot) if snapshot else None
    except ValueError:
        return None


def stored_timing(schedule: str, calendars: str, anchor: int) -> Timing:
    """Read a timing from the columns' text. Raises `ValueError` if they hold no valid schedule."""
    timing = _unanchored(schedule, calendars)
    return _anchored(schedule, calendars, anchor) if timing.spec.needs_anchor else timing


@lru_cache(maxsize=16_384)
def _unanchored(schedule: str, calendars: str) -> Timing:
    spec, named = read_saved_schedule(from_json(schedule)), from_json(calendars)
    return Timing(spec, named, 0, spec.timetable(0, named))


@lru_cache(maxsize=16_384)
def _anchored(schedule: str, calendars: str, anchor: int) -> Timing:
    timing = _unanchored(schedule, calendars)
    return replace(timing, anchor=anchor, table=timing.spec.timetable(anchor, timing.calendars))
