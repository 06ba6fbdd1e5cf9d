"""Reads the copies of a schedule that skips and events keep. An upgrade may have dropped the zone that one names."""

from typing import Any

from schedapp.models.timing import Timing
from schedapp.timetable.rules import Interval
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone


def readable_timing(snapshot: dict[str, Any] | None) -> Timing | None:
    try:
        return Timing.of(**snapshot) if snapshot else None
    except ValueError:
        return None


def timetable_of_one(due: int) -> Timetable:
    """Return a stand-in for a skip's unreadable timetable, of which only the first due time is known."""
    return Timetable(Interval(due, 1), get_zone("UTC"), due, due)
