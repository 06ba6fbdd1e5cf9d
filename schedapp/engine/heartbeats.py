"""Heartbeats of schedulers and workers."""

import os
import secrets
import socket
from datetime import datetime, timedelta

from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Process, sql
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import to_micros

BEAT_SECONDS = 2
_REMEMBERED = timedelta(days=7)


def new_process(
    role: ProcessRole, slots: int = 0, queues: list[str] | None = None, interruptible: bool = False
) -> Process:
    """This process, not yet saved. The random part keeps a reused pid from inheriting claims."""
    host, pid = socket.gethostname(), os.getpid()
    name = f"{role}-{host}-{pid}-{secrets.token_hex(2)}"
    return Process(
        name=name, role=role, host=host, pid=pid, slots=slots, queues=queues or [], interruptible=interruptible
    )


def beat(process: Process, now: datetime) -> None:
    """Call inside `write_transaction`."""
    statement = "UPDATE schedapp_process SET seen_at = ?, stopped = false WHERE name = ? RETURNING id"
    if not sql.query(statement, to_micros(now), process.name):
        # A worker that died holding attempts stays on record, since that is how recovery finds them.
        holders = Attempt.objects.filter(state="running").values("worker")
        Process.objects.filter(seen_at__lt=now - _REMEMBERED).exclude(name__in=holders).delete()
        process.pk, process.started_at, process.seen_at = None, now, now
        process.save()


def sign_off(process: Process) -> None:
    with write_transaction(idle_timeout=5):
        Process.objects.filter(name=process.name).update(stopped=True)
