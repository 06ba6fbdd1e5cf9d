"""The installation itself: its processes, stored settings and secrets."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import models

from schedapp.models.attempt import split_lane
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.spec.retention import Retention

STALE_AFTER = timedelta(seconds=10)
ANY_QUEUE = "*"  # Among a worker's queues: every queue that no worker names.

# The keys of the settings that both the engine and the reports read.
RETENTION = "retention"
BROKEN_FILES = "broken_files"
REMOVED_UNTIL = "logs_removed_until"  # Logs of attempts that started by then may have been removed to free space.


class ProcessQuerySet(models.QuerySet["Process"]):
    def alive(self, now: datetime) -> "ProcessQuerySet":
        return self.filter(seen_at__gt=now - STALE_AFTER, stopped=False)


class Process(models.Model):
    """A scheduler's or a worker's heartbeat."""

    name = models.TextField(unique=True)
    role = models.TextField()  # A `ProcessRole`.
    host = models.TextField()
    pid = models.IntegerField()
    started_at = EpochMicrosField()
    seen_at = EpochMicrosField()
    stopped = models.BooleanField(default=False)
    slots = models.IntegerField(default=0)
    queues = JsonField(default=list)
    interruptible = models.BooleanField(default=False)

    objects = ProcessQuerySet.as_manager()


@dataclass(frozen=True)
class Claimant:
    """A worker, as the queue sees it."""

    name: str
    queues: frozenset[str] = frozenset({ANY_QUEUE})
    leaves: frozenset[str] = frozenset()  # The queues that `ANY_QUEUE` does not stand for.
    interruptible: bool = False  # It may vanish at any time, so it takes only steps that allow that.
    give_up_after: float | None = None  # Out of touch for this long, its machine has ended its jobs.

    @classmethod
    def of(
        cls, process: Process, leaves: frozenset[str] = frozenset(), give_up_after: float | None = None
    ) -> "Claimant":
        return cls(process.name, frozenset(process.queues), leaves, process.interruptible, give_up_after)

    def takes_queue(self, queue: str) -> bool:
        return queue in self.queues or (ANY_QUEUE in self.queues and queue not in self.leaves)

    def serves(self, lane: str) -> bool:
        queue, _, interruptible = split_lane(lane)
        return self.takes_queue(queue) and (interruptible or not self.interruptible)


def named_queues() -> frozenset[str]:
    """Return the queues that have workers of their own, even if those are down. `default` is never among them."""
    named = Process.objects.filter(role=ProcessRole.WORKER).values_list("queues", flat=True)
    return frozenset(queue for queues in named for queue in queues) - {"default", ANY_QUEUE}


class Setting(models.Model):
    """A small value that the whole installation shares."""

    key = models.TextField(primary_key=True)
    value = JsonField()

    @classmethod
    def read(cls, key: str, default: object = None) -> Any:
        return next(iter(cls.objects.filter(key=key).values_list("value", flat=True)), default)

    @classmethod
    def write(cls, key: str, value: object) -> None:
        cls.objects.update_or_create(key=key, defaults={"value": value})


def retention() -> Retention:
    return Retention.parse(Setting.read(RETENTION, {}))


def broken_files() -> dict[str, list[str]]:
    """Return the problems of each watched file that does not deploy, by its path."""
    return dict(Setting.read(BROKEN_FILES, {}))


class Secret(models.Model):
    name = models.TextField(unique=True)
    encrypted = models.TextField()
    updated_at = EpochMicrosField()
    updated_by = models.TextField()

    def __str__(self) -> str:
        return self.name
