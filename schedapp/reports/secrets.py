"""Which secrets there are and which jobs name them. Never a value."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from schedapp.models import Job, JobRevision, Secret, Trigger


@dataclass(frozen=True)
class SecretInUse:
    name: str
    is_set: bool  # False for one that jobs name and nobody has set.
    updated_at: datetime | None
    updated_by: str | None
    jobs: list[str]


def jobs_by_secret() -> dict[str, list[str]]:
    """From each job's current revision, and those that its triggers are pinned to."""
    in_use = Q(pk__in=Job.objects.live().values("revision")) | Q(pk__in=Trigger.objects.live().values("revision"))
    revisions = JobRevision.objects.filter(in_use, GreaterThan(StrIndex("steps", Value('"secrets"')), 0))
    found: dict[str, set[str]] = {}
    for job, steps in revisions.values_list("job__name", "steps"):
        for step in steps:
            for name in step.get("secrets", {}).values():
                found.setdefault(name, set()).add(job)
    return {name: sorted(jobs) for name, jobs in found.items()}


def list_secrets() -> list[SecretInUse]:
    jobs = jobs_by_secret()
    stored = {
        name: SecretInUse(name, True, at, by, jobs.get(name, []))
        for name, at, by in Secret.objects.values_list("name", "updated_at", "updated_by")
    }
    return [
        stored.get(name) or SecretInUse(name, False, None, None, jobs[name])
        for name in sorted(stored.keys() | jobs.keys())
    ]
