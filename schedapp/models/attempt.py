"""One try of one step, which is also its entry in the queue, and what it printed."""

import json
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.db import models
from django.db.models import Q
from django.utils.text import Truncator

from schedapp.models.enums import AttemptState, WaitsFor, outcome_of
from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.job import JobRevision
from schedapp.models.run import Run

FAILURES = frozenset({AttemptState.FAILED, AttemptState.TIMED_OUT, AttemptState.LOST, AttemptState.UPSTREAM_FAILED})
UNFINISHED = frozenset({AttemptState.WAITING, AttemptState.QUEUED, AttemptState.RUNNING})
NEVER = 2**62  # `closes_at` without a window, so that it sorts last on both databases.


class Lane(NamedTuple):
    """Attempts in one lane can be taken by the same workers and are held back by the same pool."""

    queue: str
    pool: str
    interruptible: bool
    team_id: int | None
    worker: str = ""  # The steady name of the only worker that may take them, under `on_each_worker`.

    def for_any_worker(self) -> str:
        return lane(self.queue, self.pool, self.interruptible, self.team_id)


def lane(queue: str, pool: str | None, interruptible: bool, team_id: int | None = None, worker: str = "") -> str:
    return f"{queue}/{pool or ''}/{int(interruptible)}/{team_id or ''}/{worker}".rstrip("/")


@lru_cache(maxsize=1024)
def split_lane(name: str) -> Lane:
    queue, pool, interruptible, team, worker, *_ = *name.split("/", 4), "", ""
    return Lane(queue, pool, interruptible == "1", int(team) if team else None, worker)


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def of_steps(self) -> "AttemptQuerySet":
        """Leave out the items of fan-outs, of which one run may have very many."""
        return self.filter(item=0)

    def items_of(self, run_id: int, step: str) -> "AttemptQuerySet":
        """The current attempt of each of a step's items."""
        return self.filter(run_id=run_id, step=step, item__gt=0, current=True)

    def running(self) -> "AttemptQuerySet":
        return self.filter(state=AttemptState.RUNNING)

    def awaiting_approval(self) -> "AttemptQuerySet":
        return self.filter(state=AttemptState.WAITING, waits_for=WaitsFor.APPROVAL)

    def out_of_touch(self, now: datetime) -> "AttemptQuerySet":
        return self.running().filter(lease_until__lt=now)

    def end(self, state: AttemptState, reason: str, now: datetime) -> None:
        """End those that are unfinished, and revoke their claims. No retry or other step follows."""
        unfinished = self.filter(finished_at=None)
        unfinished.update(state=state, reason=reason, finished_at=now, token=None, awaits=None, waits_for="")


class Attempt(models.Model):
    """A step has no attempt until those that it needs let it start."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts", db_index=False)
    revision = models.ForeignKey(JobRevision, models.PROTECT, related_name="+", db_index=False)
    step = models.TextField()
    item = models.IntegerField(db_default=0)  # Its place in the step's `for_each`, from 1. The step's own have 0.
    item_value = JsonField(null=True)  # Masked.
    number = models.IntegerField()
    current = models.BooleanField(db_default=True)  # False once retried or cleared.
    retries_used = models.IntegerField(db_default=0)
    state = models.TextField(choices=AttemptState)
    reason = models.TextField(db_default="")

    lane = models.TextField()
    rank = models.IntegerField()  # Lowest first: see engine/execution/enqueue.py.
    closes_at = models.BigIntegerField(db_default=NEVER)  # When its window closes, in microseconds.
    not_before = EpochMicrosField(null=True)
    waits_for = models.TextField(db_default="")  # A `WaitsFor`, while it is waiting.
    awaits = models.TextField(null=True)  # The `awaited_key` of another run that it waits for.

    token = models.BigIntegerField(null=True)  # Only its holder can finish the attempt.
    worker = models.TextField(db_default="")  # The one that started it.
    adopted_by = models.TextField(null=True)  # The worker that looks after it, if that is now another.
    lease_until = EpochMicrosField(null=True)  # After this, a running attempt is out of touch.
    # By then its own machine has ended it. Unset, it may run on without a worker.
    give_up_at = EpochMicrosField(null=True)
    stop = models.TextField(db_default="")  # The state that it has been asked to end in.

    queued_at = EpochMicrosField()
    started_at = EpochMicrosField(null=True)
    finished_at = EpochMicrosField(null=True)
    exit_code = models.IntegerField(null=True)
    peak_memory = models.BigIntegerField(null=True)  # Bytes that its largest process held, if that was measured.
    checks = models.IntegerField(db_default=0)  # A sensor's checks or a connector's polls so far.
    cache_key = models.TextField(null=True)
    cached_from_run_id = models.BigIntegerField(null=True)
    handle = JsonField(null=True)  # A connector's name for its work in the other system.
    links = JsonField(null=True)  # A list of `{name, url}`.
    output = JsonField(null=True)
    sealed_output = models.TextField(null=True)  # Only if masking changed it: see engine/execution/outputs.py.

    objects = AttemptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "item", "step", "number"], name="attempt_number"),
            models.CheckConstraint(
                condition=Q(state="running", token__isnull=False, lease_until__isnull=False, finished_at=None)
                | (Q(token=None, finished_at=None, current=True) & (Q(state="queued") | Q(state="waiting")))
                | (
                    Q(token=None, finished_at__isnull=False)
                    & ~Q(state="running")
                    & ~Q(state="queued")
                    & ~Q(state="waiting")
                ),
                name="attempt_claim_fits_state",
            ),
        ]
        indexes = [
            # The queue, in the order of claiming: see engine/execution/claim.py.
            models.Index(fields=["lane", "rank", "closes_at", "id"], condition=Q(state="queued"), name="attempt_queue"),
            models.Index(fields=["not_before"], condition=Q(state="waiting"), name="attempt_waiting"),
            models.Index(fields=["lane"], condition=Q(state="running"), name="attempt_running"),
            models.Index(
                fields=["run", "step", "state", "item"], condition=Q(item__gt=0, current=True), name="attempt_items"
            ),
            models.Index(fields=["awaits"], condition=Q(awaits__isnull=False), name="attempt_awaits"),
            models.Index(
                fields=["cache_key", "finished_at"], condition=Q(cache_key__isnull=False), name="attempt_cache"
            ),
        ]

    @property
    def outcome(self) -> str:
        return outcome_of(self.state, self.reason)

    @property
    def for_worker(self) -> str:
        """The worker that an item of `on_each_worker` is for."""
        return split_lane(self.lane).worker if self.item else ""

    @property
    def item_title(self) -> str:
        return f"Worker {self.for_worker}" if self.for_worker else f"Item {self.item}"

    @property
    def item_label(self) -> str:
        """The start of its item, on one line."""
        value = self.item_value
        text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
        return Truncator(text[:200].encode(errors="replace").decode()).chars(80)

    @property
    def awaits_approval(self) -> bool:
        return self.state == AttemptState.WAITING and self.waits_for == WaitsFor.APPROVAL

    def is_out_of_touch(self, now: datetime) -> bool:
        """Whether its worker has not renewed its lease. The job may well be running still."""
        return self.state == AttemptState.RUNNING and self.lease_until is not None and self.lease_until < now


class LogChunk(models.Model):
    """Up to 64 kB that an attempt wrote to one stream. A hole in `position` is where an over-long log was cut."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="chunks", db_index=False)
    position = models.BigIntegerField()  # Bytes before it, over both streams.
    line = models.BigIntegerField()  # Its first byte's line, from 1. A change of stream starts a new line.
    stream = models.TextField()  # `stdout` or `stderr`.
    at = EpochMicrosField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "position"], name="chunk_position")]
