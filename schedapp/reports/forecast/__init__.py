"""How many runs will be under way in each coming minute, from the timetables and the jobs' real durations."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from heapq import nlargest
from itertools import accumulate, count
from math import ceil
from operator import add, itemgetter

from schedapp.models import Process, sql
from schedapp.models.fields import SECOND
from schedapp.reports.forecast.durations import JobDurations
from schedapp.reports.forecast.load import Load
from schedapp.reports.planned import EVERYTHING, Planned, Scope, planned_triggers
from schedapp.timetable.instants import DAY, to_datetime, to_instant

MOST_DAYS = 42
_BUSIEST = 3
_UNDER_WAY = "SELECT job_id, trigger_id, started_at FROM schedapp_run WHERE finished_at IS NULL AND state = 'running'"
_DURATIONS = JobDurations()


@dataclass(frozen=True)
class Minute:
    at: datetime
    running: int
    starting: int  # Triggers that fire in it.


@dataclass(frozen=True)
class Forecast:
    start: int  # The instant of the first minute.
    running: list[int]  # For each minute, the runs under way at some point in it.
    starting: list[int]
    capacity: int  # Slots of the workers that are alive now.
    triggers: int
    unmeasured: int  # Triggers whose job has never run, counted as taking under a minute.

    def peak(self, start: int, end: int) -> int:
        places = slice(max(0, (start - self.start) // 60), max(0, ceil((end - self.start) / 60)))
        return max(self.running[places], default=0)

    def minutes_over_capacity(self) -> int:
        return sum(running > self.capacity for running in self.running) if self.capacity else 0

    def busiest(self) -> list[Minute]:
        """Only minutes in which something starts, or one long run would fill the list. The earlier wins a tie."""
        minutes = filter(itemgetter(1), zip(self.running, self.starting, count(0, -1)))
        return [
            Minute(to_datetime(self.start - 60 * earliness), running, starting)
            for running, starting, earliness in nlargest(_BUSIEST, minutes)
        ]


def forecast(now: datetime, start: int, end: int, scope: Scope = EVERYTHING, without: int | None = None) -> Forecast:
    """From `start`, or now if that is later, up to `end`. `without` is a trigger to leave out."""
    this_minute = to_instant(now) // 60 * 60
    start = max(start // 60 * 60, this_minute)
    capacity = sum(Process.objects.alive(now).filter(role="worker").values_list("slots", flat=True))
    if start >= end:
        return Forecast(start, [], [], capacity, 0, 0)
    durations, jobs = _DURATIONS.at(now), {}

    def triggers() -> Iterator[tuple[Planned, float]]:
        for trigger in planned_triggers(now, scope):
            if trigger.id != without:
                jobs[trigger.id] = trigger.job_id
                yield trigger, durations.get(trigger.job_id, 1)

    # Whole days, so that the same load serves all day; and one before, for runs that reach into the span.
    first = max(this_minute, start - DAY) // DAY * DAY
    running, starting = _load(first, ceil(end / DAY) * DAY, scope).of(triggers())
    size = ceil((end - start) / 60)
    places, ending = slice((start - first) // 60, (start - first) // 60 + size), [0] * (size + 1)
    for job_id, trigger_id, started in sql.query(_UNDER_WAY):
        if trigger_id in jobs:
            expected_end = max(started / SECOND + durations.get(job_id, 0), this_minute + 1)
            ending[0] += 1
            ending[min(max(ceil((expected_end - start) / 60), 0), size)] -= 1
    running = list(map(add, running[places], accumulate(ending)))
    unmeasured = sum(job_id not in durations for job_id in jobs.values())
    return Forecast(start, running, starting[places], capacity, len(jobs), unmeasured)


@lru_cache(maxsize=6)
def _load(start: int, end: int, scope: Scope) -> Load:
    return Load(start, (end - start) // 60)
