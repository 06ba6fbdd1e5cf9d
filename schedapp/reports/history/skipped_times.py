"""The due times that skips stand for, within a span of time."""

import json
from collections.abc import Sequence
from functools import lru_cache

from schedapp.models.queries.skips import StoredSkip, skips_begun, skips_under_way
from schedapp.models.scope import Scope
from schedapp.models.timing import readable_timing
from schedapp.timetable.fire_counts import Fires, count_fires
from schedapp.timetable.rules import Interval
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone


def timetable_of(skip: StoredSkip) -> Timetable:
    """Return the timetable as it then stood. Its due times from the skip's `first` to its `last` are the skip's."""
    return _read(skip.settings) or timetable_of_one(skip.first)


def timetable_of_one(due: int) -> Timetable:
    """Return a stand-in for a skip's unreadable timetable, of which only the first due time is known."""
    return Timetable(Interval(due, 1), get_zone("UTC"), due, due)


@lru_cache(maxsize=16_384)
def _read(settings: str) -> Timetable | None:
    timing = readable_timing(json.loads(settings)["timing"])
    return timing.table if timing else None


def missed_between(edges: Sequence[int], scope: Scope) -> list[int]:
    """Count the due times that no scheduler saw in time, between each pair of neighbouring instants."""
    skips = skips_under_way(edges[0], scope, only_missed=True) + skips_begun(edges[0], edges[-1], scope, True)
    if not skips:
        return [0] * (len(edges) - 1)
    return _count(tuple(skips), tuple(edges))


@lru_cache(maxsize=4)
def _count(skips: tuple[StoredSkip, ...], edges: tuple[int, ...]) -> list[int]:
    """This is cached, because an outage leaves a skip for every trigger, and they seldom change afterwards."""
    return count_fires((Fires(timetable_of(skip), 0, [(skip.first, skip.last)]) for skip in skips), edges)
