"""What a list of jobs says about when each runs. A job with very many triggers has only a few of them read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Min, QuerySet

from schedapp.models import Run, Trigger
from schedapp.models.trigger_status import RESUMABLE
from schedapp.reports.upcoming.fires import Pauses, next_fire

_MANY = 50


class Outlook(NamedTuple):
    first_trigger: Trigger | None
    triggers: int
    is_paused: bool
    next_fire: datetime | None  # Of any trigger or delayed run.


def outlooks(job_ids: list[int], now: datetime, pauses: Pauses) -> dict[int, Outlook]:
    live = Trigger.objects.live().select_related("schedule")
    counts = dict(live.filter(job__in=job_ids).values_list("job").annotate(Count("id")))
    delayed = dict(Run.objects.delayed().filter(job__in=job_ids).values_list("job").annotate(Min("scheduled_for")))
    few = defaultdict(list)
    for trigger in live.filter(job__in=[key for key, count in counts.items() if count <= _MANY]).order_by("pk"):
        few[trigger.job_id].append(trigger)
    found = {}
    for job_id in job_ids:
        count, fires = counts.get(job_id, 0), [delayed.get(job_id)]
        every: Iterable[Trigger]
        if count <= _MANY:
            every, first = few[job_id], next(iter(few[job_id]), None)
            fires += [next_fire(trigger, now, pauses) for trigger in every]
        else:
            own = live.filter(job=job_id)
            every, first = _in_pages(own.order_by("name")), own.order_by("name").first()
            fires.append(_soonest(_in_pages(own.exclude(next_due_at=None).order_by("next_due_at", "id")), now, pauses))
        is_paused = count > 0 and all(pauses.status(trigger, now) in RESUMABLE for trigger in every)
        found[job_id] = Outlook(first, count, is_paused, min(filter(None, fires), default=None))
    return found


def _in_pages(triggers: QuerySet[Trigger]) -> Iterator[Trigger]:
    """The first few usually settle the question."""
    yield from triggers[:_MANY]
    yield from triggers[_MANY:]


def _soonest(by_due_time: Iterable[Trigger], now: datetime, pauses: Pauses) -> datetime | None:
    soonest = None
    for trigger in by_due_time:
        if soonest and trigger.next_due_at and trigger.next_due_at >= soonest:
            break  # Jitter and pauses only make a fire later.
        soonest = min(filter(None, [soonest, next_fire(trigger, now, pauses)]), default=None)
    return soonest
