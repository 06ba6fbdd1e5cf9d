"""The installation itself: its processes, stored settings and secrets."""

from datetime import datetime, timedelta

from django.db import models

from schedapp.models.fields import JsonField, TimeField

STALE_AFTER = timedelta(seconds=10)


class ProcessQuerySet(models.QuerySet["Process"]):
    def alive(self, now: datetime) -> "ProcessQuerySet":
        return self.filter(seen_at__gt=now - STALE_AFTER, stopped=False)


class Process(models.Model):
    """A scheduler's or a worker's heartbeat."""

    name = models.TextField(unique=True)
    role = models.TextField()  # `scheduler` or `worker`.
    host = models.TextField()
    pid = models.IntegerField()
    started_at = TimeField()
    seen_at = TimeField()
    stopped = models.BooleanField(default=False)
    slots = models.IntegerField(default=0)
    queues = JsonField(default=list)  # Empty: every queue that no other worker names.
    interruptible = models.BooleanField(default=False)

    objects = ProcessQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class Setting(models.Model):
    """A small value that the whole installation shares."""

    key = models.TextField(primary_key=True)
    value = JsonField()

    def __str__(self) -> str:
        return self.key


class Secret(models.Model):
    name = models.TextField(unique=True)
    encrypted = models.TextField()
    updated_at = TimeField()
    updated_by = models.TextField()

    def __str__(self) -> str:
        return self.name
