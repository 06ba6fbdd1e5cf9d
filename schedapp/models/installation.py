"""The installation itself: its processes, stored settings and secrets."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import models

from schedapp.models import sql
from schedapp.models.attempt import split_lane
from schedapp.models.compiled import compiled
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import EpochMicrosField, JsonField
from schedapp.models.team import Team
from schedapp.spec.retention import Retention

STALE_AFTER = timedelta(seconds=10)
TOKEN_WORKER_STALE_AFTER = timedelta(seconds=45)  # An idle one is heard from only every 30 seconds.
ANY_QUEUE = "*"  # Among a worker's queues: every queue that no worker names.

# The keys of the settings that both the engine and the reports read.
RETENTION = "retention"
BROKEN_FILES = "broken_files"
REMOVED_UNTIL = "logs_removed_until"  # Logs of attempts that started by then may have been removed to free space.

_USES_SHARED_WORKERS = "SELECT 1 FROM schedapp_team WHERE id = ? AND uses_shared_workers"


class ProcessQuerySet(models.QuerySet["Process"]):
    def alive(self, now: datetime) -> "ProcessQuerySet":
        is_recent = models.Q(seen_at__gt=now - STALE_AFTER) | models.Q(token_worker__isnull=False)
        return self.filter(is_recent, seen_at__gt=now - TOKEN_WORKER_STALE_AFTER, stopped=False)

    def direct(self) -> "ProcessQuerySet":
        """Those that use the database themselves."""
        return self.filter(token_worker=None)


class TokenWorker(models.Model):
    """A worker that reaches the server over HTTP. Each start of it is a `Process`. Only its token's hash is kept."""

    name = models.TextField(primary_key=True)
    digest = models.TextField(unique=True)
    queues = JsonField(default=list)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="workers")
    created_at = EpochMicrosField()
    revoked_at = EpochMicrosField(null=True)
    refusal = models.TextField(default="")  # Why the server has turned it away, until one of its processes gets in.
    alerted_at = EpochMicrosField(null=True)  # When channels were last told of its present silence.

    def __str__(self) -> str:
        return self.name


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
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+", db_index=False)

    version = models.TextField(db_default="")
    token_worker = models.ForeignKey(TokenWorker, models.CASCADE, null=True, related_name="processes")
    # The number of a token worker's latest request. An earlier one that arrives late is refused.
    last_request = models.BigIntegerField(db_default=0)

    objects = ProcessQuerySet.as_manager()

    @property
    def steady_name(self) -> str:
        """What a worker is known by across restarts."""
        return self.token_worker_id or self.host


@dataclass(frozen=True)
class Claimant:
    """A worker, as the queue sees it."""

    name: str
    queues: frozenset[str] = frozenset({ANY_QUEUE})
    leaves: frozenset[str] = frozenset()  # The queues that `ANY_QUEUE` does not stand for.
    interruptible: bool = False  # It may vanish at any time, so it takes only steps that allow that.
    give_up_after: float | None = None  # Out of touch for this long, its machine has ended its jobs.
    team_id: int | None = None  # Unset for a shared worker.
    steady_name: str = ""

    @classmethod
    def of(
        cls, process: Process, leaves: frozenset[str] = frozenset(), give_up_after: float | None = None
    ) -> "Claimant":
        return cls(
            process.name,
            frozenset(process.queues),
            leaves,
            process.interruptible,
            give_up_after,
            process.team_id,
            process.steady_name,
        )

    def takes_queue(self, queue: str) -> bool:
        return queue in self.queues or (ANY_QUEUE in self.queues and _own_queue(queue, self.team_id) not in self.leaves)

    def serves(self, lane: str) -> bool:
        queue, _, interruptible, team_id, only_for = split_lane(lane)
        if only_for and only_for != self.steady_name:
            return False
        return self.takes_queue(queue) and (interruptible or not self.interruptible) and self.works_for(team_id)

    def works_for(self, team_id: int | None) -> bool:
        """A team's worker runs that team's jobs alone. A shared one runs them only if an administrator allows it."""
        if team_id == self.team_id:
            return True
        return self.team_id is None and bool(sql.query(_USES_SHARED_WORKERS, team_id))


def _own_queue(queue: str, team_id: int | None) -> str:
    """A team's worker takes a queue away only from that team's other workers."""
    return queue if team_id is None else f"{queue}/{team_id}"


def named_queues() -> frozenset[str]:
    """Return the queues that have workers of their own, even if those are down. `default` is never among them."""
    named = _queues_and_teams()
    return frozenset(
        _own_queue(queue, team) for queues, team in named for queue in set(queues) - {"default", ANY_QUEUE}
    )


@compiled
def _queues_and_teams() -> "models.QuerySet[Process, tuple[list[str], int | None]]":
    direct = Process.objects.direct().filter(role=ProcessRole.WORKER).values_list("queues", "team")
    return direct.union(TokenWorker.objects.filter(revoked_at=None).values_list("queues", "team"))


class Setting(models.Model):
    """A small value that the whole installation shares."""

    key = models.TextField(primary_key=True)
    value = JsonField()

    @classmethod
    def read(cls, key: str, default: object = None) -> Any:
        rows = sql.query("SELECT value FROM schedapp_setting WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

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
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="secrets")
    encrypted = models.TextField()
    updated_at = EpochMicrosField()
    updated_by = models.TextField()

    def __str__(self) -> str:
        return self.name
