"""What the workers know of the files that triggers watch."""

from datetime import datetime
from secrets import token_hex
from typing import Any

from django.db import models

from schedapp.models.enums import ProcessRole
from schedapp.models.fields import EpochMicrosField
from schedapp.models.installation import Claimant, Process, named_queues
from schedapp.models.trigger import Trigger
from schedapp.spec.step_kinds import kind_of


def new_version() -> str:
    return token_hex(8)


class Watch(models.Model):
    """Deploy keeps one for each live trigger that has `files`. One worker at a time holds it."""

    trigger = models.OneToOneField(Trigger, models.PROTECT, primary_key=True, related_name="+")
    since = EpochMicrosField()  # When it got its pattern, or the database was restored.
    worker = models.TextField(default="")
    can_read = models.BooleanField(default=False)  # Until its worker can, any other may try.
    problem = models.TextField(default="")
    failing_since = EpochMicrosField(null=True)  # Since when alerts have found it with a problem, or with no worker.
    # Changes with its files. A worker keeps a copy of those, and may write only while that is current.
    version = models.TextField(default=new_version)

    @property
    def first_step(self) -> dict[str, Any]:
        """An approval or a `wait_for` has no folder and no queue, so the first step that a worker runs counts."""
        steps = sorted(self.trigger.revision.steps, key=lambda step: bool(step.get("needs")))
        return dict(next((step for step in steps if (kind := kind_of(step)) and kind.takes_slot), steps[0]))

    @property
    def queue(self) -> str:
        return str(self.trigger.run_settings.get("queue") or self.first_step.get("queue") or "default")

    def can_be_held_by(self, worker: Claimant) -> bool:
        return worker.takes_queue(self.queue) and worker.works_for(self.trigger.revision.team_id)


class FileState(models.TextChoices):
    EXISTING = "existing"  # It was there before the trigger, and waits for somebody to decide.
    ACCEPTED = "accepted"  # Somebody has asked for its run.
    HANDLED = "handled"  # It has had its event, or is to be ignored.


class SeenFile(models.Model):
    key = models.TextField(primary_key=True)  # A digest of the trigger and the path, which may be too long to index.
    watch = models.ForeignKey(Watch, models.CASCADE, related_name="files")
    path = models.TextField()  # As the pattern gives it, so relative if that is.
    size = models.BigIntegerField()
    mtime = models.FloatField()
    ctime = models.FloatField()
    state = models.TextField(choices=FileState)
    # It is remembered for a time, since a folder that is not mounted looks just like one that was emptied.
    gone_at = EpochMicrosField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["watch", "gone_at"], condition=models.Q(state="existing"), name="file_existing")
        ]


def existing_files(trigger_id: int) -> models.QuerySet[SeenFile]:
    return SeenFile.objects.filter(watch=trigger_id, state=FileState.EXISTING, gone_at=None)


def live_workers(now: datetime) -> dict[str, Claimant]:
    """Return the workers that can watch files, which takes the database."""
    leaves, workers = named_queues(), Process.objects.direct().alive(now).filter(role=ProcessRole.WORKER)
    return {process.name: Claimant.of(process, leaves) for process in workers}
