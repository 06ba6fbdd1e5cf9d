"""A trigger's coming fires as they will really happen, with its pauses, jitter and `max_fires`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from schedapp.models import Pause, Trigger
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.table import Timetable

_TINY = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Fire:
    due: datetime
    starts: datetime  # With jitter.
    pause: Pause | None = None  # Set if it will be skipped.


class Pauses:
    """Every pause that is in force or still to come, read in one query."""

    def __init__(self, now: datetime) -> None:
        self.shared: list[Pause] = []  # Maintenance pauses.
        self._by_trigger: dict[int, list[Pause]] = defaultdict(list)
        self._by_job: dict[int, list[Pause]] = defaultdict(list)
        for pause in Pause.objects.filter(Q(end=None) | Q(end__gt=now + _TINY)):
            if pause.trigger_id:
                self._by_trigger[pause.trigger_id].append(pause)
            elif pause.job_id:
                self._by_job[pause.job_id].append(pause)
            else:
                self.shared.append(pause)

    def of(self, trigger_id: int, job_id: int, labels: dict[str, str]) -> list[Pause]:
        shared = [pause for pause in self.shared if pause.applies_to(trigger_id, job_id, labels)]
        return [*self._by_trigger.get(trigger_id, ()), *self._by_job.get(job_id, ()), *shared]

    def of_trigger(self, trigger: Trigger) -> list[Pause]:
        return self.of(trigger.pk, trigger.job_id, trigger.labels)


def coming_fires(trigger: Trigger, now: datetime, pauses: Pauses, *, skipped_too: bool = False) -> Iterator[Fire]:
    """Those that start after `now`. With `skipped_too`, also those that a pause with an end will skip."""
    if trigger.next_due_at is None or not trigger.is_readable():
        return
    timing, jitter, own = trigger.timing(), timedelta(microseconds=trigger.jitter), pauses.of_trigger(trigger)
    table, cursor = timing.table, to_instant(trigger.next_due_at)
    after = max(cursor - 1, to_instant(now - jitter))
    left = float("inf")
    if timing.spec.max_fires:
        left = timing.spec.max_fires - trigger.fire_count - _unpaused(table, cursor, after, own)
    while left > 0 and (after := table.next_after(after) or 0):
        due = to_datetime(after)
        pause = _covering(own, due)
        if pause is None:
            left -= 1
        elif pause.end is None:
            return
        elif not skipped_too:
            after = to_instant(pause.end - _TINY)
            continue
        yield Fire(due, due + jitter, pause)


def next_fire(trigger: Trigger, now: datetime, pauses: Pauses) -> datetime | None:
    """What "next run" shows. It is in the past while the trigger is late or catching up."""
    if not pauses.of_trigger(trigger):
        return trigger.next_fire_at
    return next((fire.starts for fire in coming_fires(trigger, now, pauses)), None)


def _unpaused(table: Timetable, first: int, last: int, pauses: Sequence[Pause]) -> int:
    count = 0
    for pause in sorted(pauses, key=lambda pause: pause.start):
        count += table.count(first, min(last, to_instant(pause.start - _TINY)))
        first = max(first, to_instant(pause.end - _TINY) + 1 if pause.end else last + 1)
    return count + table.count(first, last)


def _covering(pauses: Sequence[Pause], moment: datetime) -> Pause | None:
    return next((p for p in pauses if p.start <= moment and (p.end is None or moment < p.end)), None)
