"""What a list of jobs says about when each runs. A job with very many triggers has only a few of them read."""

from collections import defaultdict
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django.db.models import Count, Min
from django.db.models.functions import Coalesce

from schedapp.models import Run, Trigger
from schedapp.models.trigger_status import RESUMABLE, resumable
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.reports.upcoming.soonest import MANY, soonest_first


class Outlook(NamedTuple):
    first_trigger: Trigger | None
    triggers: int
    is_paused: bool
    next_fire: datetime | None  # Of any trigger or delayed run.


def outlooks(job_ids: list[int], now: datetime, pauses: Pauses) -> dict[int, Outlook]:
    live = Trigger.objects.live()
    counts = dict(live.filter(job__id__any=job_ids).values_list("job").annotate(Count("id")))
    few = defaultdict(list)
    small = [key for key, count in counts.items() if count <= MANY]
    for trigger in live.filter(job__id__any=small).select_related("schedule").order_by("pk"):
        few[trigger.job_id].append(trigger)
    delayed, found = _first_delayed_starts(job_ids, pauses), {}
    for job_id in job_ids:
        count, fires = counts.get(job_id, 0), delayed[job_id]
        if count <= MANY:
            first = next(iter(few[job_id]), None)
            fires += [next_fire(trigger, now, pauses) for trigger in few[job_id]]
            is_paused = count > 0 and all(pauses.status(trigger, now) in RESUMABLE for trigger in few[job_id])
        else:
            own = live.filter(job=job_id)
            first = own.select_related("schedule").order_by("name").first()
            fires += [fire for fire, _ in islice(soonest_first(own, now, pauses), 1)]
            is_paused = not own.filter(active=True).exists() and resumable(own).count() == count
        found[job_id] = Outlook(first, count, is_paused, min(filter(None, fires), default=None))
    return found


def _first_delayed_starts(job_ids: list[int], pauses: Pauses) -> dict[int, list[datetime | None]]:
    """Maintenance keeps the order of runs with the same labels, so the first of each such group is enough."""
    starts = defaultdict(list)
    if Run.objects.delayed().exists():  # Building the query takes longer than running it.
        runs = Run.objects.delayed().filter(job__id__any=job_ids, finished_at=None)  # So as not to read history.
        groups = runs.annotate(then=Coalesce("trigger__labels", "job__labels")).values_list("job", "then")
        for job_id, labels, due in groups.annotate(Min("scheduled_for")):
            starts[job_id].append(pauses.start_of_delayed(due, labels))
    return starts
