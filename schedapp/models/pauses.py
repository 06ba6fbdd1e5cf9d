"""Pauses, and which due times each covers. The scheduler and the reports both ask here, so they agree."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import models
from django.db.models import F, Q, QuerySet

from schedapp.models.bulk import load
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, EpochMicrosField, to_micros
from schedapp.models.job import Job
from schedapp.models.trigger import Schedule, Trigger
from schedapp.timetable.instants import END_OF_TIME
from schedapp.timetable.walk import PausedSpan

# A pause ends just after it is asked to, so that a due time at that very instant is not run on resuming.
JUST_AFTER = timedelta(microseconds=1)
# A clock that is set back by no more than this is a problem only until it has caught up, and flags no trigger.
SMALL_SETBACK = timedelta(hours=1)


class Pause(models.Model):
    """Due times from `start` up to `end` get no run: for a trigger, a job, a label, or else for everything."""

    trigger = models.ForeignKey(Trigger, models.CASCADE, null=True, related_name="pauses")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="pauses")
    label = models.TextField(default="")  # `key=value`, or a bare key.
    cause = models.TextField(choices=PauseCause)
    reason = models.TextField()  # In words, naming who asked.
    start = EpochMicrosField()
    end = EpochMicrosField(null=True)
    # A suspended trigger waits for a file to declare one of these again: its named schedule, or its LOC scheduled job.
    missing_schedule = models.ForeignKey(Schedule, models.PROTECT, null=True, related_name="+", db_index=False)
    missing_source = models.TextField(default="")

    def applies_to(self, trigger_id: int, job_id: int, labels: dict[str, str]) -> bool:
        if self.trigger_id or self.job_id:
            return self.trigger_id == trigger_id or self.job_id == job_id
        key, equals, value = self.label.partition("=")
        return not key or (labels.get(key) == value if equals else key in labels)


def current_pauses(now: datetime) -> QuerySet[Pause]:
    """Return the pauses that are in force or still to come.

    A skipped fire is to come until it would have started, which its jitter puts after its due time.
    """
    is_skip = Q(cause=PauseCause.SKIPPED_BY_HAND)
    unstarted = Q(start__gt=to_micros(now) - F("trigger__jitter"), start__gte=F("trigger__next_due_at"))
    unended = Q(end=None) | Q(end__gt=now + JUST_AFTER)
    return Pause.objects.filter((is_skip & unstarted) | (~is_skip & unended))


def spans_by_trigger(triggers: Sequence[Trigger], since: datetime) -> dict[int, list[PausedSpan]]:
    """Return the pauses that can cover each trigger's due times from `since`, or from its cursor if that is earlier."""
    by_id = {trigger.pk: trigger for trigger in triggers}
    earliest = min([since, *(trigger.next_due_at for trigger in triggers if trigger.next_due_at)])
    theirs = '(trigger_id IN ? OR trigger_id IS NULL) AND ("end" IS NULL OR "end" > ?)'
    found: dict[int, list[PausedSpan]] = defaultdict(list)
    for pause in load(Pause, theirs, list(by_id), to_micros(earliest)):
        for trigger in [by_id[pause.trigger_id]] if pause.trigger_id else triggers:
            if pause.applies_to(trigger.pk, trigger.job_id, trigger.labels):
                found[trigger.pk].append(as_span(pause, trigger.jitter // SECOND))
    return found


def as_span(pause: Pause, jitter: int) -> PausedSpan:
    """Return the due times that the pause covers, for a trigger with `jitter` seconds.

    A trigger's own pause names due times. The others are about when work starts, which jitter puts later.
    """
    earlier = jitter if pause.cause in (PauseCause.MAINTENANCE, PauseCause.SUSPENDED) else 0
    start = to_micros(pause.start)
    first = -(-start // SECOND) - earlier
    last = (to_micros(pause.end) - 1) // SECOND - earlier if pause.end else END_OF_TIME
    return PausedSpan(first, last, pause.cause, pause.reason, began=start // SECOND)
