"""Fills the parameters of any route with each of the marked things that they can stand for."""

import re
from itertools import product

from schedapp.models import (
    Attempt,
    Backfill,
    Calendar,
    Channel,
    Job,
    JobRevision,
    Pause,
    Pool,
    Run,
    Schedule,
    Secret,
    Team,
    TokenWorker,
    Trigger,
)
from tests.teams.planted import OURS


def things():
    """By the segment of an address that comes before its parameter."""
    runs = Run.objects.filter(job__name__in=OURS)
    # One of each sort is enough.
    runs = list(
        {(run.job_id, run.kind, run.trigger_id, run.state, run.held, run.downstream): run for run in runs}.values()
    )
    attempts = {(each.step, each.item, each.state): each for each in Attempt.objects.filter(run__in=runs)}
    return {
        "jobs": list(Job.objects.filter(name__in=OURS)),
        "triggers": list(Trigger.objects.filter(job__name__in=OURS)),
        "runs": runs,
        "attempts": list(attempts.values()),
        "backfills": list(Backfill.objects.all()),
        "maintenance": list(Pause.objects.filter(cause="maintenance")),
        "schedules": list(Schedule.objects.named()),
        "schedule": list(Schedule.objects.named()),
        "calendars": list(Calendar.objects.all()),
        "pools": list(Pool.objects.all()),
        "channels": list(Channel.objects.filter(name="marked")),
        "secrets": list(Secret.objects.all()),
        "revisions": list(JobRevision.objects.filter(job__name="payroll").order_by("number")),
        "workers": list(TokenWorker.objects.all()),
        "teams": list(Team.objects.filter(name="data")),
    }


def addresses(pattern, known):
    pattern = pattern.replace("^(?P<app_label>schedapp)/$", "schedapp/")
    parameters = re.findall(r"([\w-]+)/<(.*?)>", pattern)
    for rows in product(*(known.get(segment) or known.get(f"{segment}s") or [None] for segment, _ in parameters)):
        if len(rows) == 2 and isinstance(rows[1], Trigger | JobRevision) and rows[1].job_id != rows[0].pk:
            continue
        address = pattern
        for (segment, parameter), row in zip(parameters, rows, strict=True):
            address = address.replace(f"{segment}/<{parameter}>", f"{segment}/{_value(segment, parameter, row)}")
        yield re.sub(r"<.*?>", "1", address)


def _value(segment, parameter, row):
    if row is None:
        return 1
    if segment == "revisions":
        return row.number
    if parameter.startswith("uuid:"):
        return row.uuid
    return row.pk if "int:" in parameter or parameter.endswith(("id", ":pk")) else row.name
