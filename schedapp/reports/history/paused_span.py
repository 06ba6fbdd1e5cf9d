"""What a trigger skipped during its last pause, for the offer of a backfill."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Min, Sum

from schedapp.models import Trigger
from schedapp.models.enums import PauseCause, RunKind
from schedapp.models.pauses import JUST_AFTER

_OFFERED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class SkippedTimes:
    first: datetime
    last: datetime
    count: int


def paused_span(trigger: Trigger, now: datetime) -> SkippedTimes | None:
    """Return the skipped due times for a week after resuming, unless a backfill has run them."""
    ended = trigger.pauses.filter(cause=PauseCause.PAUSED, end__range=(now - _OFFERED_FOR, now + JUST_AFTER))
    pause = ended.order_by("-end").first()
    if pause is None:
        return None
    skips = trigger.runs.filter(
        kind=RunKind.SKIP, cause=PauseCause.PAUSED, scheduled_for__lte=pause.end, interval_end__gte=pause.start
    )
    found = skips.aggregate(first=Min("scheduled_for"), last=Max("interval_end"), skipped=Sum("count"))
    return SkippedTimes(found["first"], found["last"], int(found["skipped"])) if found["skipped"] else None
