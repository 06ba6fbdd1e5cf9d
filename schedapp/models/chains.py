"""Which triggers follow which jobs, and which runs led to which."""

from collections import defaultdict
from collections.abc import Collection

from django.db import models
from django.db.models import Q

from schedapp.models.enums import RunState
from schedapp.models.fields import JsonField
from schedapp.models.job import Job
from schedapp.models.run import Run
from schedapp.models.trigger import Trigger


class Follow(models.Model):
    """One job in a live trigger's `after`. Deploy keeps these in step with the definitions, and free of cycles."""

    trigger = models.ForeignKey(Trigger, models.PROTECT, related_name="follows", db_index=False)
    job = models.ForeignKey(Job, models.PROTECT, related_name="+")
    state = models.TextField()  # `succeeded`, `failed` or `any`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trigger", "job"], name="follow_once")]


def counts_as(wanted: str, state: str, has_started: bool) -> bool:
    """Return whether a run that ended like this meets an `after`'s state. One dropped before it began meets none."""
    if wanted == "any":
        return has_started or state in (RunState.SUCCEEDED, RunState.FAILED)
    return state == wanted


class Handover(models.Model):
    """The end of a run, as one trigger that follows its job got it."""

    upstream = models.ForeignKey(Run, models.CASCADE, related_name="handovers")
    trigger = models.ForeignKey(Trigger, models.PROTECT, related_name="+", db_index=False)
    # The run or the record that it led to. Unset while the trigger waits for its other jobs.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="causes")
    # The ids of the attempts that it ended with: one, or one for each step by name. Null once a later end of the same
    # job has taken its place, or after a restore. Until then, the upstream run is not pruned.
    attempts = JsonField(null=True)

    class Meta:
        indexes = [models.Index(fields=["trigger"], condition=Q(run=None), name="handover_waiting")]


def followers_of(job_ids: Collection[int]) -> dict[int, list[Follow]]:
    """Return, by job id, the triggers that follow it directly. Each comes with its `trigger` and that one's `job`."""
    found = defaultdict(list)
    for follow in (
        Follow.objects.filter(job__id__any=list(job_ids))
        .select_related("trigger__job", "trigger__schedule")
        .order_by("trigger")
    ):
        found[follow.job_id].append(follow)
    return dict(found)


def jobs_followed_by(trigger_ids: Collection[int]) -> dict[int, list[Follow]]:
    """Return, by trigger id, the jobs that it follows. Each comes with its `job`."""
    found = defaultdict(list)
    for follow in Follow.objects.filter(trigger__id__any=list(trigger_ids)).select_related("job").order_by("id"):
        found[follow.trigger_id].append(follow)
    return dict(found)


def downstream_of(job_ids: Collection[int]) -> list[Follow]:
    """Return every link that leads on from these jobs, however far, the nearest first."""
    links: list[Follow] = []
    seen, nearest = set(job_ids), set(job_ids)
    while nearest:
        found = [follow for follows in followers_of(nearest).values() for follow in follows]
        links += found
        nearest = {follow.trigger.job_id for follow in found} - seen
        seen |= nearest
    return links
