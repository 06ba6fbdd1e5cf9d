"""Finds what refers to a pool, a secret, a channel, a calendar or a label."""

from collections import defaultdict
from typing import Any

from django.db.models import Q, QuerySet

from schedapp.models import Calendar, Job, JobLabel, Pool, Reference, Schedule, Trigger
from schedapp.models.fields import has_key
from schedapp.models.job import ReferenceKind
from schedapp.spec.events import WEBHOOK, WebhookSpec

# What jobs share, by its key in a file. Schedules come before the calendars that they name.
RESOURCE_MODELS: dict[str, Any] = {"schedules": Schedule, "calendars": Calendar, "pools": Pool}


def revisions_naming(kind: ReferenceKind, name: str) -> "QuerySet[Reference, int]":
    """Return the revisions' ids, for use as a subquery."""
    return Reference.objects.filter(kind=kind, name=name).values_list("revision", flat=True)


def triggers_using(resource: Schedule | Calendar | Pool) -> QuerySet[Trigger]:
    triggers = Trigger.objects.live().filter(job__deleted_at=None)  # A dry run leaves a very large job's in place.
    if isinstance(resource, Schedule):
        return triggers.filter(schedule=resource)
    if isinstance(resource, Calendar):
        return triggers.filter(has_key("schedule__calendars", resource.name))
    return triggers.filter(revision__in=revisions_naming(ReferenceKind.POOL, resource.name))


def jobs_using(resource: Schedule | Calendar | Pool) -> QuerySet[Job]:
    uses = Q(pk__in=triggers_using(resource).values("job"))
    if isinstance(resource, Pool):  # A job needs no trigger to run.
        uses |= Q(revision__in=revisions_naming(ReferenceKind.POOL, resource.name))
    return Job.objects.live().filter(uses)


def jobs_by_secret() -> dict[str, list[str]]:
    """Return the jobs that name each secret: in a current or pinned revision, or for a webhook."""
    current = Q(revision__in=Job.objects.live().values("revision"))
    pinned = Q(revision__in=Trigger.objects.live().values("revision"))
    webhooks = Trigger.objects.live().filter(automation=WEBHOOK).values_list("definition", "job__name")
    signed = [(secret, job) for definition, job in webhooks if (secret := WebhookSpec.of(definition).secret)]
    return _jobs_by_name(Reference.objects.filter(current | pinned, kind=ReferenceKind.SECRET), *signed)


def jobs_by_channel() -> dict[str, list[str]]:
    """Return the jobs whose alert rules name each channel."""
    current = Q(revision__in=Job.objects.live().values("revision"))
    return _jobs_by_name(Reference.objects.filter(current, kind=ReferenceKind.CHANNEL))


def _jobs_by_name(references: QuerySet[Reference], *more: tuple[str, str]) -> dict[str, list[str]]:
    jobs = defaultdict(set)
    for name, job in (*references.values_list("name", "revision__job__name"), *more):
        jobs[name].add(job)
    return {name: sorted(jobs[name]) for name in sorted(jobs)}


def jobs_ever_labelled(label: str) -> set[int]:
    """Return the ids of the jobs whose runs can carry `key=value`, or a bare `key`."""
    if "\0" in label:
        return set()
    key, equals, value = label.partition("=")
    labels = JobLabel.objects.filter(key=key, value=value) if equals else JobLabel.objects.filter(key=key)
    return set(labels.values_list("job", flat=True))
