"""A trigger's coming fires as they will really happen, with its pauses, jitter and `max_fires`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from django.db.models import F, Q

from schedapp.models import Pause, Trigger
from schedapp.models.fields import SECOND
from schedapp.models.pauses import JUST_AFTER, paused_dues
from schedapp.timetable.instants import to_datetime, to_instant


@dataclass(frozen=True, slots=True)
class Fire:
    due: datetime
    starts: datetime  # With jitter.
    pause: Pause | None = None  # Set if it will be skipped.


class Span(NamedTuple):
    """Instants from `first` to `last`, and the pause that covers them, if any."""

    first: int
    last: int
    pause: Pause | None = None


class Pauses:
    """Every pause that is in force or still to come, read in one query."""

    def __init__(self, now: datetime) -> None:
        self.shared: list[Pause] = []  # Maintenance pauses.
        self._by_trigger: dict[int, list[Pause]] = defaultdict(list)
        self._by_job: dict[int, list[Pause]] = defaultdict(list)
        # One that is over can still take in a due time that is waiting out its jitter.
        lingers = Q(cause__in=["paused", "skipped_by_hand"], trigger__jitter__gt=0, end__gt=F("trigger__next_due_at"))
        for pause in Pause.objects.filter(Q(end=None) | Q(end__gt=now + JUST_AFTER) | lingers):
            if pause.trigger_id:
                self._by_trigger[pause.trigger_id].append(pause)
            elif pause.job_id:
                self._by_job[pause.job_id].append(pause)
            else:
                self.shared.append(pause)

    def of(self, trigger_id: int, job_id: int, labels: dict[str, str]) -> list[Pause]:
        if not self.shared and trigger_id not in self._by_trigger and job_id not in self._by_job:
            return []
        shared = [pause for pause in self.shared if pause.applies_to(trigger_id, job_id, labels)]
        return [*self._by_trigger.get(trigger_id, ()), *self._by_job.get(job_id, ()), *shared]

    def of_trigger(self, trigger: Trigger) -> list[Pause]:
        return self.of(trigger.pk, trigger.job_id, trigger.labels)

    def hold_on(self, trigger: Trigger, now: datetime) -> Pause | None:
        """The suspension, or else the maintenance pause, that is in force."""
        begun = [pause for pause in self.of_trigger(trigger) if pause.start <= now]
        return next((pause for cause in ("suspended", "maintenance") for pause in begun if pause.cause == cause), None)


def coming_fires(trigger: Trigger, now: datetime, pauses: Pauses, *, skipped_too: bool = False) -> Iterator[Fire]:
    """Those that start after `now`. With `skipped_too`, also those that a pause with an end will skip."""
    if trigger.next_due_at is None or not trigger.is_readable():
        return
    timing, jitter, own = trigger.timing(), trigger.jitter // SECOND, pauses.of_trigger(trigger)
    table, cursor = timing.table, to_instant(trigger.next_due_at)
    after = max(cursor - 1, to_instant(now) - jitter)
    left = float("inf")
    if timing.spec.max_fires:
        passed = cut_at_pauses(cursor, after, own, jitter)
        owed = sum(table.count(first, last) for first, last, pause in passed if not pause)
        left = timing.spec.max_fires - trigger.fire_count - owed
    while left > 0 and (after := table.next_after(after) or 0):
        due = to_datetime(after)
        pause = pause_at(own, due, jitter)
        if pause is None:
            left -= 1
        elif pause.end is None:
            return
        elif not skipped_too:
            after = paused_dues(pause, jitter)[1]
            continue
        yield Fire(due, to_datetime(after + jitter), pause)


def next_fire(trigger: Trigger, now: datetime, pauses: Pauses) -> datetime | None:
    """What "next run" shows. It is in the past while the trigger is late or catching up."""
    if not pauses.of_trigger(trigger):
        return trigger.next_fire_at
    return next((fire.starts for fire in coming_fires(trigger, now, pauses)), None)


def cut_at_pauses(first: int, last: int, pauses: Sequence[Pause], jitter: int) -> Iterator[Span]:
    for (begins, ends), pause in sorted(((paused_dues(each, jitter), each) for each in pauses), key=itemgetter(0)):
        begins, ends = max(first, begins), min(last, ends)
        if begins <= ends:
            if first < begins:
                yield Span(first, begins - 1)
            yield Span(begins, ends, pause)
            first = ends + 1
    if first <= last:
        yield Span(first, last)


def pause_at(pauses: Iterable[Pause], due: datetime, jitter: int = 0) -> Pause | None:
    for pause in pauses:
        first, last = paused_dues(pause, jitter)
        if first <= to_instant(due) <= last:
            return pause
    return None
