"""Orders triggers by their next fire. The database cannot, because that depends on pauses."""

from collections.abc import Iterator
from datetime import datetime
from heapq import heappop, heappush

from django.db.models import Count, QuerySet
from django.db.models.functions import Coalesce

from schedapp.models import Trigger
from schedapp.models.queries.upcoming import read_triggers
from schedapp.reports.upcoming.fires import Pauses, next_fire

MANY = 50


def soonest_first(triggers: QuerySet[Trigger], now: datetime, pauses: Pauses) -> Iterator[tuple[datetime, int]]:
    """Yield the next fire and the id of each that has one. The first few are found without reading the rest."""
    # Pauses only make a fire later than this.
    candidates = pauses.without_held_for_good(triggers).annotate(earliest=Coalesce("next_fire_at", "resume_at"))
    ordered = candidates.exclude(earliest=None).order_by("earliest", "job__name", "name").values_list("pk", "earliest")
    found: list[tuple[datetime, int, int]] = []
    start, size = 0, 2 * MANY
    while page := list(ordered[start : start + size]):
        rows = {row.id: row for row in read_triggers(ids=[key for key, _ in page])}
        for position, (key, earliest) in enumerate(page, start):
            while found and found[0][0] <= earliest:
                yield heappop(found)[::2]
            if key in rows and (fire := next_fire(rows[key], now, pauses)):
                heappush(found, (fire, position, key))
        if len(page) < size:
            break
        start, size = start + size, size * 8
    yield from (each[::2] for each in sorted(found))


def soonest_fires(triggers: QuerySet[Trigger], owner: str, now: datetime, pauses: Pauses) -> dict[int, datetime]:
    """Return the soonest next fire for each value that these triggers have in the field `owner`."""
    crowded = list(dict(triggers.values_list(owner).annotate(count=Count("*")).filter(count__gt=MANY)))
    soonest = {}
    for key in crowded:
        if first := next(soonest_first(triggers.filter(**{owner: key}), now, pauses), None):
            soonest[key] = first[0]
    owners = dict(triggers.exclude(**{f"{owner}__in": crowded}).values_list("pk", owner))
    for trigger in read_triggers(ids=list(owners)):
        if fire := next_fire(trigger, now, pauses):
            key = owners[trigger.id]
            soonest[key] = min(fire, soonest.get(key, fire))
    return soonest
