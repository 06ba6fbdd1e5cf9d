"""What revisions name."""

from django.db.models import Q, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from schedapp.models import Job, JobRevision, Trigger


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
