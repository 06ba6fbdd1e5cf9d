"""Every definition, as one file."""

from base64 import b64encode
from collections import defaultdict
from typing import Any

from django.db.models import Q

from schedapp.models import Bundle, Calendar, Job, JobRevision, Pool, Schedule, Trigger
from schedapp.models.job import FROM_CODE
from schedapp.models.trigger_status import has_ended
from schedapp.spec.step import bundles_of


def export_definitions(of_jobs: Q | None = None) -> dict[str, Any]:
    """Return the content of an export, in an order that is the same on every installation."""
    jobs = sorted(Job.objects.live().filter(of_jobs or Q()).select_related("revision"), key=str)
    triggers: dict[int, list[Trigger]] = defaultdict(list)
    for trigger in Trigger.objects.live().select_related("schedule").order_by("id"):
        triggers[trigger.job_id].append(trigger)
    resources: dict[str, Any] = {
        "pools": Pool.objects.all(),
        "calendars": Calendar.objects.all(),
        "schedules": Schedule.objects.named(),
    }
    found: dict[str, Any] = {key: [row.written() for row in sorted(rows, key=str)] for key, rows in resources.items()}
    found["jobs"] = [job.written(triggers[job.pk]) for job in jobs]
    found["exported"] = _state(jobs, triggers)
    # Only a file with the key `exported` may hold an `at` that has passed.
    has_at = any("at" in schedule for schedule in found["schedules"])
    return {key: value for key, value in found.items() if value or key == "jobs" or (key == "exported" and has_at)}


def _state(jobs: list[Job], triggers: dict[int, list[Trigger]]) -> dict[str, Any]:
    """Return what goes under the key `exported`: facts about triggers, pinned revisions and stored code."""
    live = [(job, trigger) for job in jobs for trigger in triggers[job.pk]]
    keys = [trigger.revision_id for _, trigger in live if trigger.pinned]
    pinned = sorted(
        JobRevision.objects.select_related("job").in_bulk(keys).values(), key=lambda r: (r.job.name, r.number)
    )
    revisions = [*pinned, *(job.current for job in jobs)]
    digests = sorted({digest for revision in revisions for step in revision.steps for digest in bundles_of(step)})
    bundles = Bundle.objects.in_bulk(digests)
    state = {
        "inactive": [f"{job}/{trigger.name}" for job, trigger in live if not trigger.active or has_ended(trigger)],
        "from_code": [f"{job}/{trigger.name}" for job, trigger in live if trigger.source == FROM_CODE],
        "revisions": [{"job": r.job.name, "number": r.number, "definition": r.definition} for r in pinned],
        "code": {digest: b64encode(bundles[digest].archive).decode() for digest in digests},
    }
    return {key: value for key, value in state.items() if value}
