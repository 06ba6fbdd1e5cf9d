"""Heartbeats of schedulers and workers."""

import os
import secrets
import socket
from contextlib import suppress
from datetime import datetime, timedelta

from django import db
from django.db.models import Q

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Process
from schedapp.models.enums import ProcessRole
from schedapp.release import release

BEAT_SECONDS = 2
_REMEMBERED = timedelta(days=7)
_SCHEDULERS_REMEMBERED = timedelta(days=90)  # The gaps between them are the outages that the calendar shows.


def new_process(
    role: ProcessRole, slots: int = 0, queues: list[str] | None = None, interruptible: bool = False
) -> Process:
    """Return an unsaved row for this process. The name's random part keeps a reused pid from inheriting claims."""
    host, pid = socket.gethostname(), os.getpid()
    name = f"{role}-{host}-{pid}-{secrets.token_hex(2)}"
    return Process(
        name=name,
        role=role,
        host=host,
        pid=pid,
        slots=slots,
        queues=queues or [],
        interruptible=interruptible,
        version=release(),
    )


def beat(process: Process, now: datetime) -> None:
    """Call inside `write_transaction`."""
    if not Process.objects.filter(name=process.name).update(seen_at=now, stopped=False):
        # A worker that died holding attempts stays on record, since that is how recovery finds them.
        holders = Attempt.objects.running().values("worker")
        forgotten = Process.objects.filter(seen_at__lt=now - _REMEMBERED).exclude(name__in=holders)
        # A token worker's last process says how long it has been silent, so only its next one removes that.
        forgotten = forgotten.filter(Q(token_worker=None) | Q(token_worker=process.token_worker_id))
        forgotten.exclude(role=ProcessRole.SCHEDULER, seen_at__gte=now - _SCHEDULERS_REMEMBERED).delete()
        process.pk, process.started_at, process.seen_at = None, now, now
        process.save()


def forget_host(host: str, actor: Actor, now: datetime) -> bool:
    """Forget a host's workers that have stopped, and return whether there were any. Call inside `write_transaction`."""
    workers = Process.objects.direct().filter(role=ProcessRole.WORKER, host=host)
    holders = Attempt.objects.running().values("worker")
    if not (gone := workers.exclude(pk__in=workers.alive(now)).exclude(name__in=holders)).exists():
        return False
    actor.require(Role.ADMIN)
    gone.delete()
    audit.record(actor, now, "worker.forgotten", host)
    return True


def sign_off(process: Process) -> None:
    """Mark the process as stopped. If the database is away, its heartbeat just goes stale."""
    with suppress(db.Error), write_transaction(idle_timeout=5):
        Process.objects.filter(name=process.name).update(stopped=True)
