"""What jobs share, as it stands. Each `find_` raises `Http404` with a message that helps."""

import hashlib
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404

from schedapp.models import Calendar, Pool, Schedule, Trigger
from schedapp.models.fields import to_json
from schedapp.reports.export import written_shared
from schedapp.spec.loc import SOURCE_PREFIX
from schedapp.spec.problems import Conflict, InvalidInput, did_you_mean

Named = TypeVar("Named", Calendar, Pool, Schedule)


def find_named(rows: QuerySet[Named], name: str) -> Named:
    row = rows.filter(name=name).first() if name.isprintable() else None
    if row is None:
        known = [str(name) for name in rows.values_list("name", flat=True)[:2000]]
        raise Http404(f"there is no {rows.model.__name__.lower()} {name!r}{did_you_mean(name, known)}")
    return row


def find_schedule(reference: str) -> Schedule:
    """By id or name."""
    with suppress(ValueError, Schedule.DoesNotExist):
        return Schedule.objects.named().get(uuid=UUID(reference))
    return find_named(Schedule.objects.named(), reference)


def version_of(row: Schedule | Calendar | Pool) -> str:
    """These count no versions, so their content stands in for one."""
    return hashlib.sha256(to_json(written_shared(row)).encode()).hexdigest()[:16]


def check_as_opened(rows: QuerySet[Named], name: str, version: str | None) -> None:
    """For a form, inside the transaction that saves it. `version` is unset if it adds a new one."""
    current = rows.filter(name=name).first() if name.isprintable() else None
    if version is None and current:
        raise InvalidInput("this name is taken; choose another", "name")
    if version is not None and (current is None or version_of(current) != version):
        raise Conflict(f"Somebody changed {name} since you opened it.")


def scheduled_jobs() -> dict[str, list[Trigger]]:
    """LOC's scheduled jobs by name, each as its triggers."""
    found: dict[str, list[Trigger]] = {}
    triggers = Trigger.objects.live().filter(source__startswith=SOURCE_PREFIX).select_related("job", "schedule")
    for trigger in triggers.order_by("id"):
        found.setdefault(trigger.source.removeprefix(SOURCE_PREFIX), []).append(trigger)
    return dict(sorted(found.items()))


def find_scheduled_job(name: str) -> list[Trigger]:
    known = scheduled_jobs()
    if name not in known:
        raise Http404(f"there is no scheduled job {name!r}{did_you_mean(name, list(known))}")
    return known[name]
