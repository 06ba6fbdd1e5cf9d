"""Which due times a pause covers. The scheduler and the reports both ask here, so they agree."""

from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet

from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.trigger import Pause
from schedapp.timetable.instants import END_OF_TIME
from schedapp.timetable.walk import PausedSpan

# A pause ends just after it is asked to, so that a due time at that very instant is not run on resuming.
JUST_AFTER = timedelta(microseconds=1)


def current_pauses(now: datetime) -> QuerySet[Pause]:
    """Return the pauses that are in force or still to come.

    A skipped fire is to come until it would have started, which its jitter puts after its due time.
    """
    is_skip = Q(cause=PauseCause.SKIPPED_BY_HAND)
    unstarted = Q(start__gt=to_micros(now) - F("trigger__jitter"), start__gte=F("trigger__next_due_at"))
    unended = Q(end=None) | Q(end__gt=now + JUST_AFTER)
    return Pause.objects.filter((is_skip & unstarted) | (~is_skip & unended))


def as_span(pause: Pause, jitter: int) -> PausedSpan:
    """Return the due times that the pause covers, for a trigger with `jitter` seconds.

    A trigger's own pause names due times. The others are about when work starts, which jitter puts later.
    """
    earlier = jitter if pause.cause in (PauseCause.MAINTENANCE, PauseCause.SUSPENDED) else 0
    start = to_micros(pause.start)
    first = -(-start // SECOND) - earlier
    last = (to_micros(pause.end) - 1) // SECOND - earlier if pause.end else END_OF_TIME
    return PausedSpan(first, last, pause.cause, pause.reason, began=start // SECOND)
