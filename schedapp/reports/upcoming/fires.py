"""The walks of stored triggers, with the pauses that apply to each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from math import ceil

from django.db.models import F, Q, QuerySet, Subquery

from schedapp.models import Pause, Run, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, from_micros, has_label, to_micros
from schedapp.models.pauses import JUST_AFTER, as_span
from schedapp.models.queries.upcoming import StoredTrigger, read_delayed_runs, read_triggers
from schedapp.models.trigger_status import TriggerStatus, status_of
from schedapp.timetable.instants import to_instant
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import Fire, PausedSpan

_MOST_READ_AHEAD = 1000
_MOST_LOOKUPS = 200


class Pauses:
    """Every pause that bears on a due time which the scheduler has yet to record, read in one query.

    If very many triggers are paused, each one's are read when it is asked about, until many have been.
    """

    def __init__(self, now: datetime) -> None:
        self._maintenance: list[Pause] = []
        self._by_trigger: dict[int, list[Pause]] = defaultdict(list)
        self._by_job: dict[int, list[Pause]] = defaultdict(list)
        self._as_span = cache(as_span)
        self._now = now
        # A pause that is over can still cover a due time that is waiting out its jitter, or for a scheduler.
        first_fire = Trigger.objects.exclude(next_fire_at=None).order_by("next_fire_at").values("next_fire_at")[:1]
        lingers = Q(end__gt=F("trigger__next_due_at")) | Q(trigger=None, end__gt=Subquery(first_fire))
        self._rows = Pause.objects.filter(Q(end=None) | Q(end__gt=now + JUST_AFTER) | lingers)
        first = list(self._rows[: _MOST_READ_AHEAD + 1])
        self._looked_up: set[int] | None = set() if len(first) > _MOST_READ_AHEAD else None
        self._add(first if self._looked_up is None else self._rows.filter(trigger=None))

    def including(self, planned: Iterable[Pause]) -> "Pauses":
        """Return the pauses as they would be if these were saved. Each needs an id of its own."""
        pauses = Pauses(self._now)
        pauses._add(planned)
        return pauses

    def _look_up(self, trigger_id: int) -> None:
        if self._looked_up is None or trigger_id in self._looked_up:
            return
        if len(self._looked_up) < _MOST_LOOKUPS:
            self._looked_up.add(trigger_id)
            self._add(self._rows.filter(trigger=trigger_id))
        else:
            self._add(self._rows.exclude(trigger=None).exclude(trigger__in=self._looked_up))
            self._looked_up = None

    def _add(self, pauses: Iterable[Pause]) -> None:
        for pause in pauses:
            if pause.trigger_id:
                self._by_trigger[pause.trigger_id].append(pause)
            elif pause.job_id:
                self._by_job[pause.job_id].append(pause)
            else:
                self._maintenance.append(pause)

    def of_trigger(self, trigger: Trigger | StoredTrigger) -> list[Pause]:
        """Return those that are in force or still to come."""
        return [pause for pause in self._bearing_on(trigger) if self._is_unended(pause)]

    def _is_unended(self, pause: Pause) -> bool:
        return pause.end is None or pause.end > self._now + JUST_AFTER

    def _bearing_on(self, trigger: Trigger | StoredTrigger) -> list[Pause]:
        if trigger.id < 0:  # A pause makes a delayed run wait, and never skips it.
            return []
        self._look_up(trigger.id)
        found = [*self._by_trigger.get(trigger.id, ()), *self._by_job.get(trigger.job_id, ())]
        for pause in self._maintenance:
            if not pause.label or applies(pause, trigger):
                found.append(pause)
        return found

    def suspension_of(self, job_id: int) -> Pause | None:
        unended = filter(self._is_unended, self._by_job.get(job_id, ()))
        return next((pause for pause in unended if pause.cause == PauseCause.SUSPENDED), None)

    def spans_of(self, trigger: Trigger | StoredTrigger) -> tuple[PausedSpan, ...]:
        if self._looked_up is not None:
            self._look_up(trigger.id)
        if not (self._maintenance or trigger.id in self._by_trigger or trigger.job_id in self._by_job):
            return ()
        return tuple(self._as_span(pause, trigger.jitter // SECOND) for pause in self._bearing_on(trigger))

    def hold_on(self, trigger: Trigger | StoredTrigger, now: datetime) -> Pause | None:
        """Return the suspension, or else the maintenance pause, that is in force."""
        begun = [pause for pause in self.of_trigger(trigger) if pause.start <= now]
        causes = (PauseCause.SUSPENDED, PauseCause.MAINTENANCE)
        return next((pause for cause in causes for pause in begun if pause.cause == cause), None)

    def without_held_for_good(self, triggers: QuerySet[Trigger]) -> QuerySet[Trigger]:
        """Leave out those under a suspension or a maintenance pause that has begun and has no end."""
        for pause in self._maintenance:
            if pause.end is None and pause.start <= self._now:
                triggers = triggers.exclude(has_label(pause.label)) if pause.label else triggers.none()
        held = [job for job, own in self._by_job.items() if any(pause.end is None for pause in own)]
        return triggers.exclude(job__id__any=held) if held else triggers

    def start_of_delayed(self, due: datetime, labels: dict[str, str]) -> datetime | None:
        """Return when maintenance lets a delayed run start, or None if a pause without an end holds it."""
        for pause in sorted(self._maintenance, key=lambda pause: pause.start):
            if pause.start <= due and pause.applies_to(0, 0, labels):
                if pause.end is None:
                    return None
                due = max(due, pause.end)
        return due

    def start_of(self, delayed: Run) -> datetime | None:
        """It starts with the labels that its trigger or its job has then."""
        return self.start_of_delayed(delayed.scheduled_for, (delayed.trigger or delayed.job).labels)

    def status(self, trigger: Trigger | StoredTrigger, now: datetime) -> TriggerStatus:
        return status_of(trigger, self.hold_on(trigger, now))


def statuses(now: datetime, ids: list[int] | None = None) -> dict[int, TriggerStatus]:
    """Return the status of each of these live triggers, or of every one, by its id."""
    pauses = Pauses(now)
    return {row.id: pauses.status(row, now) for row in read_triggers(ids=ids)}


def coming_delayed_runs(runs: QuerySet[Run], now: datetime, pauses: Pauses) -> Iterator[StoredTrigger]:
    """Yield them as `read_delayed_runs` does, each with its wait for the end of maintenance as its jitter."""
    for row in read_delayed_runs(runs, now):
        due = from_micros(row.next_due_at or 0)
        if (start := pauses.start_of_delayed(due, json.loads(row.labels))) == due:
            yield row
        elif start:
            wait = ceil((start - due).total_seconds()) * SECOND
            yield row._replace(jitter=wait, next_fire_at=to_micros(due) + wait)


def applies(pause: Pause, trigger: Trigger | StoredTrigger) -> bool:
    labels = trigger.labels if pause.label else {}
    return pause.applies_to(trigger.id, trigger.job_id, json.loads(labels) if isinstance(labels, str) else labels)


def coming_fires(
    trigger: Trigger | StoredTrigger, now: datetime, pauses: Pauses, *, skipped_too: bool = False
) -> Iterator[Fire]:
    """Yield the fires that start after `now`. With `skipped_too`, also those that a pause with an end will skip."""
    if trigger.next_due_at and trigger.is_readable():
        walk = trigger.walk(pauses.spans_of(trigger))
        yield from walk.starting_after(to_instant(now)).fires(skipped_too=skipped_too)


def coming_timetable(trigger: Trigger | StoredTrigger, now: datetime, pauses: Pauses) -> Timetable:
    """Return the due times that warnings are about: those that the trigger has left, if it is resumed or activated."""
    instant = to_instant(now)
    if trigger.anchor is None:
        timing = trigger.timing(instant)
        return timing.walk(timing.table.next_after(instant)).timetable(instant)
    return trigger.walk(pauses.spans_of(trigger)).timetable(instant)


def next_fire(trigger: Trigger | StoredTrigger, now: datetime, pauses: Pauses) -> datetime | None:
    """Return what "next run" shows. It is in the past while the trigger is late or catching up."""
    if not pauses.spans_of(trigger):
        stored = trigger.next_fire_at
        return from_micros(stored) if isinstance(stored, int) else stored
    return next((fire.starts for fire in coming_fires(trigger, now, pauses)), None)
