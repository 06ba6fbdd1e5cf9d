"""Gives up the attempts of workers that have died or are out of touch."""

import socket
from datetime import datetime
from pathlib import Path

from django.conf import settings

from schedapp.engine.execution.finish import Result, finish_in_isolation
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import has_died, remove_wakeup_pipe
from schedapp.models import Process, sql
from schedapp.models.fields import to_micros
from schedapp.models.rows import load_attempts
from schedapp.runner.task import Outcome


def spool_folder(worker: str) -> Path:
    """It exists from before the worker's first claim until the last of its results has been stored."""
    return Path(settings.SCHEDAPP_HOME) / "spool" / worker


def recover_expired(now: datetime) -> None:
    """Give up the attempts that their own machines have ended by now, and polls, which are safe to repeat.

    The caller must have been in touch with the database for a whole lease, so that live workers could report first.
    """
    condition = "a.state = 'running' AND (a.give_up_at < ? OR a.lease_until < ? AND a.handle IS NOT NULL)"
    micros = to_micros(now)
    if load_attempts(condition + " LIMIT 1", micros, micros):
        with write_transaction(idle_timeout=5):
            reason = "Its worker was out of touch for too long, so it was given up."
            lose_attempts(reason, now, condition, micros, micros)


def recover_dead(now: datetime) -> None:
    """Sign off processes that have died on this machine. Attempts with a spool are left for a worker to adopt."""
    for (name,) in sql.query("SELECT name FROM schedapp_process WHERE host = ? AND NOT stopped", socket.gethostname()):
        if has_died(name):
            with write_transaction(idle_timeout=5):
                if not spool_folder(name).exists():
                    lose_attempts("Its worker died.", now, "a.state = 'running' AND a.worker = ?", name)
                Process.objects.filter(name=name).update(stopped=True)
            remove_wakeup_pipe(name)


def lose_attempts(reason: str, now: datetime, condition: str, *parameters: object) -> None:
    """End as `lost` the attempts that match an SQL condition. Their retries apply."""
    lost = Outcome("lost", reason)
    finish_in_isolation([Result(attempt, lost) for attempt in load_attempts(condition, *parameters)], now)
