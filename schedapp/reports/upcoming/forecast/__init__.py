"""How many runs will be under way in each coming minute, from the timetables and the jobs' real durations."""

from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from itertools import accumulate, count
from math import ceil
from operator import add, itemgetter

from schedapp.models import Process, sql
from schedapp.models.fields import SECOND
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.forecast.durations import JobDurations
from schedapp.reports.upcoming.forecast.weeks import load_between
from schedapp.reports.upcoming.planned import planned_triggers
from schedapp.timetable.instants import to_datetime, to_instant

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
    durations, size = _DURATIONS.at(now), ceil((end - start) / 60)
    triggers = [(each, durations.get(each.job_id, 1)) for each in planned_triggers(now, scope) if each.id != without]
    running, starting = load_between(triggers, this_minute, start, start + size * 60, scope)
    jobs, ending = {trigger.id: trigger.job_id for trigger, _ in triggers}, [0] * (size + 1)
    for job_id, trigger_id, started in sql.query(_UNDER_WAY):
        if trigger_id in jobs:
            expected_end = max(started / SECOND + durations.get(job_id, 0), this_minute + 1)
            ending[0] += 1
            ending[min(max(ceil((expected_end - start) / 60), 0), size)] -= 1
    running = list(map(add, running, accumulate(ending)))
    unmeasured = sum(job_id not in durations for job_id in jobs.values())
    return Forecast(start, running, starting, capacity, len(jobs), unmeasured)
