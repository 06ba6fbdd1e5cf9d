"""How many runs will be under way in each coming minute, from the timetables and the jobs' real durations."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from heapq import nlargest
from itertools import accumulate, count
from math import ceil
from operator import add, itemgetter, sub

from schedapp.models import Process, Run, Trigger
from schedapp.models.chains import downstream_of
from schedapp.models.enums import ProcessRole, RunState
from schedapp.models.fields import SECOND
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.chains.following import Followers
from schedapp.reports.upcoming.forecast.durations import JobDurations
from schedapp.reports.upcoming.forecast.limits import Limit, LimitKind, limits_on
from schedapp.reports.upcoming.forecast.weeks import load_between
from schedapp.reports.upcoming.planned import Planned, planned_triggers, starting_after
from schedapp.timetable.fire_counts import Fires, count_fires, sum_by_period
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
class Shortage:
    """A pool, or the workers of some queues, that will have too few slots."""

    kind: LimitKind
    name: str
    slots: int
    needed: int  # At its worst.
    minutes: int
    first_at: datetime


@dataclass(frozen=True)
class Forecast:
    start: int  # The instant of the first minute.
    running: list[int]  # For each minute, the runs under way at some point in it, or waiting for a slot.
    starting: list[int]
    capacity: int  # Slots of the workers that are alive now.
    triggers: int
    unmeasured: int  # Triggers whose job has no usual duration, counted as taking under a minute.
    waiting: list[int] = field(default_factory=list)  # Those of `running` that find no slot. Empty if none ever do.
    shortages: list[Shortage] = field(default_factory=list)
    dense: list[Planned] = field(default_factory=list)  # Triggers that may fire twice in a minute.
    other_starts: list[int] = field(default_factory=list)  # As `starting`, without the dense triggers.
    expected: int = 0  # Runs that will follow from `after`. They are counted in all of the above.
    expected_until: datetime | None = None  # Set if some later ones are left out, for being too many.
    external: int = 0  # Triggers whose runs are counted, but take place elsewhere and so need no slot.

    def peak(self, start: int, end: int) -> int:
        return max(self.running[self._minutes(start, end)], default=0)

    def is_over_capacity(self, start: int, end: int) -> bool:
        return any(self.waiting[self._minutes(start, end)])

    def minutes_over_capacity(self) -> int:
        return len(self.waiting) - self.waiting.count(0)

    def runs_between(self, edges: list[int]) -> list[int]:
        """Count the runs that will start between each pair of neighbouring instants, which are whole minutes."""
        counts = sum_by_period(self.other_starts, self.start, edges)
        fires = [
            Fires(walk.table, walk.jitter, [span[:2] for span in walk.spans(0, edges[-1]) if not span.pause])
            for walk in (trigger.walk for trigger in self.dense)
        ]
        return list(map(add, counts, count_fires(fires, edges))) if fires else counts

    def busiest(self) -> list[Minute]:
        """Take only minutes in which something starts, or one long run would fill the list. The earlier wins a tie."""
        minutes = filter(itemgetter(1), zip(self.running, self.starting, count(0, -1)))
        return [
            Minute(to_datetime(self.start - 60 * earliness), running, starting)
            for running, starting, earliness in nlargest(_BUSIEST, minutes)
        ]

    def _minutes(self, start: int, end: int) -> slice:
        return slice(max(0, (start - self.start) // 60), max(0, ceil((end - self.start) / 60)))


def forecast(
    now: datetime,
    start: int,
    end: int,
    scope: Scope = EVERYTHING,
    without: int | None = None,
    planned: list[Planned] | None = None,
    followers: Followers | None = None,
) -> Forecast:
    """Forecast from `start`, or now if that is later, up to `end`. `without` leaves out a trigger and its chain.

    A caller that has them passes the scope's `planned_triggers` and `followers`.
    """
    this_minute = to_instant(now) // 60 * 60
    start = max(start // 60 * 60, this_minute)
    workers = list(Process.objects.alive(now).filter(role=ProcessRole.WORKER))
    capacity = sum(worker.slots for worker in workers)
    if start >= end:
        return Forecast(start, [], [], capacity, 0, 0)
    durations, size = _DURATIONS.at(now), ceil((end - start) / 60)
    coming = planned_triggers(now, scope) if planned is None else starting_after(to_instant(now), planned)
    triggers = {each.id: each for each in coming if each.id != without}
    minutes_left = _minutes_left(durations, this_minute, start)
    following = (followers or Followers(now, scope)).between(start, start + size * 60)
    own_jobs = list(Trigger.objects.filter(pk=without).values_list("job", flat=True)) if without else []
    left_out = {link.trigger_id for link in downstream_of(own_jobs)} if own_jobs else set()
    expected = {trigger.pk: runs for trigger, runs in following.runs.items() if trigger.pk not in left_out}
    trigger_ids = triggers.keys() | expected.keys()

    def load_of(ids: set[int] | None = None, part: object = None) -> list[list[int]]:
        chosen = triggers.values() if ids is None else map(triggers.__getitem__, ids - expected.keys())
        timed = [(trigger, durations.get(trigger.job_id, 1)) for trigger in chosen]
        running, *starts = load_between(timed, this_minute, start, start + size * 60, scope, part)
        ending = [0] * (size + 1)
        for trigger_id, minutes in minutes_left:
            if trigger_id in (trigger_ids if ids is None else ids):
                ending[0] += 1
                ending[min(minutes, size)] -= 1
        if expected:
            starts = [list(each) for each in starts]  # The totals are kept between requests.
        for run in (run for key, runs in expected.items() if ids is None or key in ids for run in runs):
            first = (run.start // SECOND - start) // 60
            ending[first] += 1
            ending[min(max(ceil((run.end / SECOND - start) / 60), first + 1), size)] -= 1
            for each in starts:
                each[first] += 1
        return [list(map(add, running, accumulate(ending))) if ending[0] or expected else running, *starts]

    def demand_on(limit: Limit) -> list[int]:
        """Where most triggers are under the limit, it is quicker to take away the rest."""
        if len(limit.trigger_ids) * 2 <= len(triggers):
            return load_of(limit.trigger_ids, limit[:2])[0]
        others = trigger_ids - limit.trigger_ids
        return list(map(sub, running, load_of(others, limit[:2])[0])) if others else running

    running, starting, other_starts = load_of()
    peak = max(running)
    external = {key for key, trigger in triggers.items() if trigger.external}
    tight = [limit for limit in limits_on(trigger_ids - external, workers) if limit.slots < peak]
    waiting, shortages = _shortages(tight, demand_on, start)
    job_ids = [trigger.job_id for trigger in triggers.values() if not trigger.run_id]
    job_ids += [trigger.job_id for trigger in following.runs]
    real, unmeasured = len(job_ids), len(job_ids) - sum(map(durations.__contains__, job_ids))
    dense = [trigger for trigger in triggers.values() if trigger.is_dense]
    load = Forecast(start, running, starting, capacity, real, unmeasured, waiting, shortages, dense, other_starts)
    return replace(
        load, expected=sum(map(len, expected.values())), expected_until=following.known_until, external=len(external)
    )


def _minutes_left(durations: dict[int, float], this_minute: int, start: int) -> list[tuple[int, int]]:
    """For each run that is under way, return its trigger's id and how many minutes from `start` it should last."""
    under_way = Run.objects.filter(finished_at=None, state=RunState.RUNNING)
    return [
        (trigger_id, max(ceil((max(started.timestamp() + durations.get(job_id, 0), this_minute + 1) - start) / 60), 0))
        for job_id, trigger_id, started in under_way.values_list("job_id", "trigger_id", "started_at")
        if started and trigger_id
    ]


def _shortages(
    limits: list[Limit], demand_on: Callable[[Limit], list[int]], start: int
) -> tuple[list[int], list[Shortage]]:
    """Return the runs that wait in each minute, and what for."""
    held: list[tuple[Limit, list[int]]] = []
    waiting, shortages = list[int](), []
    for limit in limits:
        demand = demand_on(limit)
        for narrower, excess in held:
            # A run that waits for its pool, or for a queue's own workers, takes no slot from any other run.
            if limit.kind == LimitKind.QUEUE and narrower.slots and narrower.trigger_ids <= limit.trigger_ids:
                demand = list(map(sub, demand, excess))
        if (needed := max(demand)) > (slots := limit.slots):
            excess = [runs - slots if runs > slots else 0 for runs in demand]
            held.append((limit, excess))
            waiting = list(map(add, waiting, excess)) if waiting else excess
            first_at = to_datetime(start + 60 * next(minute for minute, runs in enumerate(excess) if runs))
            shortages.append(Shortage(limit.kind, limit.name, slots, needed, len(excess) - excess.count(0), first_at))
    return waiting, shortages
