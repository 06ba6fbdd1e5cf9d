"""Who changed or did what."""

from django.db import models

from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.job import Job
from schedapp.models.trigger import Trigger

DEFINITION_KINDS = ("job", "trigger", "schedule", "calendar", "pool")


def edit_actions(*kinds: str) -> list[str]:
    """Return the actions that record a change to a definition of one of these kinds."""
    return [f"{kind}.{verb}" for kind in kinds for verb in ("created", "updated", "deleted")]


class Event(models.Model):
    """A trigger's events hold its `timing` in `after`, which tells what its schedule was at any past time."""

    at = EpochMicrosField(db_index=True)
    actor = models.TextField()
    door = models.TextField()  # A `Door`: the interface that it came through.
    action = models.TextField()  # Such as `trigger.paused`.
    subject = models.TextField()  # The thing's name at the time.
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="events")
    trigger = models.ForeignKey(Trigger, models.PROTECT, null=True, related_name="events")
    team_id = models.BigIntegerField(null=True)  # Of a subject that is no job's, such as a secret.
    run_id = models.BigIntegerField(null=True, db_index=True)  # Not a key: the event outlives a pruned run.
    before = JsonField(null=True)
    after = JsonField(null=True)
    by_hand = models.BooleanField(default=False)  # An edit of one definition, rather than part of a deploy of files.

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(by_hand=True), name="event_by_hand")]
