"""How many runs will be under way in each coming minute, from the timetables and the jobs' real durations."""

from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from itertools import accumulate, count
from math import ceil
from operator import add, itemgetter

from schedapp.models import Process, Run
from schedapp.models.enums import ProcessRole, RunState
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.forecast.durations import JobDurations
from schedapp.reports.upcoming.forecast.weeks import load_between
from schedapp.reports.upcoming.planned import planned_triggers
from schedapp.timetable.instants import to_datetime, to_instant

MOST_DAYS = 42
_BUSIEST = 3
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
    unmeasured: int  # Triggers whose job has no usual duration, counted as taking under a minute.

    def peak(self, start: int, end: int) -> int:
        minutes = slice(max(0, (start - self.start) // 60), max(0, ceil((end - self.start) / 60)))
        return max(self.running[minutes], default=0)

    def minutes_over_capacity(self) -> int:
        return sum(running > self.capacity for running in self.running) if self.capacity else 0

    def busiest(self) -> list[Minute]:
        """Take only minutes in which something starts, or one long run would fill the list. The earlier wins a tie."""
        minutes = filter(itemgetter(1), zip(self.running, self.starting, count(0, -1)))
        return [
            Minute(to_datetime(self.start - 60 * earliness), running, starting)
            for running, starting, earliness in nlargest(_BUSIEST, minutes)
        ]


def forecast(now: datetime, start: int, end: int, scope: Scope = EVERYTHING, without: int | None = None) -> Forecast:
    """Forecast from `start`, or now if that is later, up to `end`. `without` is a trigger to leave out."""
    this_minute = to_instant(now) // 60 * 60
    start = max(start // 60 * 60, this_minute)
    capacity = sum(Process.objects.alive(now).filter(role=ProcessRole.WORKER).values_list("slots", flat=True))
    if start >= end:
        return Forecast(start, [], [], capacity, 0, 0)
    durations, size = _DURATIONS.at(now), ceil((end - start) / 60)
    triggers = [(each, durations.get(each.job_id, 1)) for each in planned_triggers(now, scope) if each.id != without]
    running, starting = load_between(triggers, this_minute, start, start + size * 60, scope)
    jobs, ending = {trigger.id: trigger.job_id for trigger, _ in triggers}, [0] * (size + 1)
    under_way = Run.objects.filter(finished_at=None, state=RunState.RUNNING)
    for job_id, trigger_id, started in under_way.values_list("job_id", "trigger_id", "started_at"):
        if started and trigger_id in jobs:
            expected_end = max(started.timestamp() + durations.get(job_id, 0), this_minute + 1)
            ending[0] += 1
            ending[min(max(ceil((expected_end - start) / 60), 0), size)] -= 1
    running = list(map(add, running, accumulate(ending)))
    unmeasured = sum(job_id not in durations for job_id in jobs.values())
    return Forecast(start, running, starting, capacity, len(jobs), unmeasured)
