"""The walks of stored triggers, with the pauses that apply to each."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache

from django.db.models import F, Q, Subquery

from schedapp.models import Pause, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.pauses import JUST_AFTER, as_span
from schedapp.models.queries.upcoming import StoredTrigger, read_triggers
from schedapp.models.trigger_status import RESUMABLE, TriggerStatus, status_of
from schedapp.timetable.instants import to_instant
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import Fire, PausedSpan


class Pauses:
    """Every pause that bears on a due time which the scheduler has yet to record, read in one query."""

    def __init__(self, now: datetime) -> None:
        self._maintenance: list[Pause] = []
        self._by_trigger: dict[int, list[Pause]] = defaultdict(list)
        self._by_job: dict[int, list[Pause]] = defaultdict(list)
        self._as_span = cache(as_span)
        self._now = now
        # A pause that is over can still cover a due time that is waiting out its jitter, or for a scheduler.
        first_fire = Trigger.objects.exclude(next_fire_at=None).order_by("next_fire_at").values("next_fire_at")[:1]
        lingers = Q(end__gt=F("trigger__next_due_at")) | Q(trigger=None, end__gt=Subquery(first_fire))
        for pause in Pause.objects.filter(Q(end=None) | Q(end__gt=now + JUST_AFTER) | lingers):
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
        found = [*self._by_trigger.get(trigger.id, ()), *self._by_job.get(trigger.job_id, ())]
        for pause in self._maintenance:
            if not pause.label or applies(pause, trigger):
                found.append(pause)
        return found

    def suspension_of(self, job_id: int) -> Pause | None:
        unended = filter(self._is_unended, self._by_job.get(job_id, ()))
        return next((pause for pause in unended if pause.cause == PauseCause.SUSPENDED), None)

    def spans_of(self, trigger: Trigger | StoredTrigger) -> tuple[PausedSpan, ...]:
        if not (self._maintenance or trigger.id in self._by_trigger or trigger.job_id in self._by_job):
            return ()
        return tuple(self._as_span(pause, trigger.jitter // SECOND) for pause in self._bearing_on(trigger))

    def hold_on(self, trigger: Trigger | StoredTrigger, now: datetime) -> Pause | None:
        """Return the suspension, or else the maintenance pause, that is in force."""
        begun = [pause for pause in self.of_trigger(trigger) if pause.start <= now]
        causes = (PauseCause.SUSPENDED, PauseCause.MAINTENANCE)
        return next((pause for cause in causes for pause in begun if pause.cause == cause), None)

    def status(self, trigger: Trigger | StoredTrigger, now: datetime) -> TriggerStatus:
        return status_of(trigger, self.hold_on(trigger, now))


def statuses(now: datetime, ids: list[int] | None = None) -> dict[int, TriggerStatus]:
    """Return the status of each of these live triggers, or of every one, by its id."""
    pauses = Pauses(now)
    return {row.id: pauses.status(row, now) for row in read_triggers(ids=ids)}


def paused_trigger_ids(now: datetime) -> set[int]:
    """Return the live triggers that are switched off and can be resumed."""
    inactive = list(Trigger.objects.live().filter(active=False).values_list("id", flat=True))
    return {key for key, status in statuses(now, inactive).items() if status in RESUMABLE} if inactive else set()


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
