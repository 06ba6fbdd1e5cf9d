"""How many runs will be under way in each coming minute, from the timetables and the jobs' real durations.

A trigger's fires are one mask with a bit for each minute, so one that fires every second costs no more than any other.
"""

from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from itertools import accumulate
from math import ceil
from operator import add, sub

from schedapp.models import Process, sql
from schedapp.models.fields import SECOND
from schedapp.reports.planned import EVERYTHING, Planned, Scope, planned_triggers, usual_durations
from schedapp.timetable.instants import DAY, to_datetime, to_instant
from schedapp.timetable.masks import mask_of, ones
from schedapp.timetable.tally import Tally

MOST_DAYS = 42
_BUSIEST = 3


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
        places = (place for place, starting in enumerate(self.starting) if starting)
        return [
            Minute(to_datetime(self.start + 60 * place), self.running[place], self.starting[place])
            for place in nlargest(_BUSIEST, places, lambda place: (self.running[place], self.starting[place]))
        ]


def forecast(now: datetime, start: int, end: int, scope: Scope = EVERYTHING, without: int | None = None) -> Forecast:
    """From `start`, or now if that is later, up to `end`. `without` is a trigger to leave out."""
    this_minute = to_instant(now) // 60 * 60
    start = max(start // 60 * 60, this_minute)
    capacity = sum(Process.objects.alive(now).filter(role="worker").values_list("slots", flat=True))
    if start >= end:
        return Forecast(start, [], [], capacity, 0, 0)
    triggers = [trigger for trigger in planned_triggers(now, scope) if trigger.id != without]
    durations = usual_durations(list({trigger.job_id for trigger in triggers}))
    # Runs that start before the span can reach into it.
    first = max(this_minute, start - 60 * ceil(min(max(durations.values(), default=0), DAY) / 60))
    size, lead = ceil((end - first) / 60), (start - first) // 60
    load = _Load(size)
    for trigger in triggers:
        if starts := starting_minutes(trigger, first, size):
            load.add(trigger, starts, durations.get(trigger.job_id, 1))
    known = {trigger.id for trigger in triggers}
    for job_id, trigger_id, started in sql.query(_UNDER_WAY):
        if trigger_id in known:
            expected_end = max(started / SECOND + durations.get(job_id, 0), this_minute + 1)
            load.busy.add(ones(min(size, ceil((expected_end - first) / 60))))
    unmeasured = sum(trigger.job_id not in durations for trigger in triggers)
    return Forecast(start, load.running()[lead:], load.starts.totals(size)[lead:], capacity, len(triggers), unmeasured)


_UNDER_WAY = "SELECT job_id, trigger_id, started_at FROM schedapp_run WHERE finished_at IS NULL AND state = 'running'"


def starting_minutes(trigger: Planned, start: int, size: int) -> int:
    """Bit `n` is set if the trigger fires in the `n`th minute from `start`. Jitter counts in whole minutes."""
    table, start = trigger.timing.table, start - trigger.jitter // 60 * 60
    end, wanted = start + size * 60 - 1, 0
    for first, last, pause in trigger.spans(start, end):
        # From fire to fire, since a span may begin or end within a minute.
        due = first if first == trigger.cursor else table.next_after(first - 1)
        if not pause and due is not None and due <= last:
            last = last if last == end else table.last_until(last) or due
            wanted |= ones((last - start) // 60 + 1 - (due - start) // 60) << (due - start) // 60
    return wanted and wanted & mask_of(table.rule, start, size, 60)


class _Load:
    def __init__(self, size: int) -> None:
        self.size = size
        self.starts, self.busy, self._begun, self._ended = Tally(), Tally(), Tally(), Tally()

    def add(self, trigger: Planned, starts: int, seconds: float) -> None:
        self.starts.add(starts)
        minutes = min(max(1, ceil(seconds / 60)), self.size)
        if trigger.overlap == "allow":
            each_minute = trigger.timing.table.count(trigger.cursor, trigger.cursor + 59)
            at_once = max(1, ceil(each_minute * seconds / 60 / minutes))
            self._begun.add(starts, at_once)
            self._ended.add(starts << minutes, at_once)
            return
        covered = 1  # Under any other policy, a trigger has one run at a time.
        while covered < minutes:
            step = min(covered, minutes - covered)
            starts, covered = starts | starts << step, covered + step
        self.busy.add(starts)

    def running(self) -> list[int]:
        overlapping = accumulate(map(sub, self._begun.totals(self.size), self._ended.totals(self.size)))
        return list(map(add, self.busy.totals(self.size), overlapping))
