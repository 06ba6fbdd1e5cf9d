"""Where alerts go, what has been said already, and what is still to be sent."""

from django.db import models
from django.db.models import Q

from schedapp.models.enums import AlertState
from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.team import Team
from schedapp.models.trigger import Trigger


class Channel(models.Model):
    """Where alerts go. Its address is encrypted like a secret but is not one, so that no step can ask for it."""

    name = models.TextField(unique=True)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="channels")
    encrypted = models.TextField()
    service = models.TextField()  # Such as `Slack`: all that anybody is shown of the address.
    labels = JsonField(default=list)
    default = models.BooleanField(default=False)
    on = JsonField(default=list)
    digest = models.TextField(default="", db_default="")  # When it gets the weekly digest: see spec/digest.py.
    digest_due_at = EpochMicrosField(null=True)
    created_at = EpochMicrosField()
    busy_until = EpochMicrosField(null=True)  # A sender's lease, or a rest after a failure.

    def __str__(self) -> str:
        return self.name


class Alert(models.Model):
    """One message to one channel. Those that are pending are the outbox."""

    channel = models.TextField()  # Not a key: the record outlives a deleted channel.
    to = JsonField(default=list)
    occasion = models.TextField()
    job_id = models.BigIntegerField(null=True)  # Unset for a summary of many jobs.
    team_id = models.BigIntegerField(null=True)  # Whose private text it holds.
    title = models.TextField()
    body = models.TextField()
    path = models.TextField()  # The page that shows the cause.
    created_at = EpochMicrosField(db_index=True)
    state = models.TextField(choices=AlertState, default=AlertState.PENDING)
    tries = models.IntegerField(default=0)
    next_try_at = EpochMicrosField(null=True)
    # By a digest of each recipient that needs no further try: its permanent refusal, or "" if it got the message.
    settled = JsonField(default=dict)
    sent_at = EpochMicrosField(null=True)  # When the first recipient got it.
    error = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["channel", "job_id", "id"], condition=Q(state="pending"), name="alert_outbox")]


class Incident(models.Model):
    """Trouble that a channel has been told of, so that more of the same is only a reminder now and then."""

    job_id = models.BigIntegerField()
    trigger_id = models.BigIntegerField()  # 0 for runs without a trigger.
    occasion = models.TextField()
    channel = models.TextField(default="")
    audience = models.TextField()  # The channel, and any addresses that replace its own.
    run_id = models.BigIntegerField()  # The last that it was told of.
    opened_at = EpochMicrosField()
    last_at = EpochMicrosField()
    told_at = EpochMicrosField()
    count = models.BigIntegerField(default=0)
    recovered_at = EpochMicrosField(null=True)  # It is kept for a while after that, so that a relapse is known for one.
    # Set by a relapse: the microseconds without a failure that a success needs before it counts as a recovery.
    probation = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job_id", "occasion", "trigger_id", "audience"], name="incident_once")
        ]


class DeadlineWatch(models.Model):
    """A trigger that has a deadline. Deploy makes it anew whenever that changes."""

    trigger = models.OneToOneField(Trigger, models.CASCADE, related_name="deadline_watch")
    since = EpochMicrosField()  # Deadlines up to this were never in force.
    judged_until = EpochMicrosField()  # Alerts have dealt with the deadlines up to this.
    next_at = EpochMicrosField(db_index=True)  # No other passes before this.


class AskedApproval(models.Model):
    """An attempt whose wait for approval alerts have dealt with."""

    attempt_id = models.BigIntegerField(unique=True)


class Noticed(models.Model):
    """A run's end that alerts have dealt with. Kept until the cursor passes it: see alerts/detect.py."""

    run_id = models.BigIntegerField()
    finished_at = EpochMicrosField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["finished_at", "run_id"], name="noticed_once")]
