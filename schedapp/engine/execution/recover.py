"""Gives up the attempts of workers that have died or are out of touch."""

import socket
from datetime import datetime
from pathlib import Path

from django.db.models import Q

from schedapp.conf import app_options
from schedapp.engine.execution.finish import Result, finish_in_isolation
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import has_died, remove_wakeup_pipe
from schedapp.models import Attempt, Process
from schedapp.models.queries.attempts import load_matching
from schedapp.models.rows import AttemptRow
from schedapp.runner.task import Outcome, OutcomeState


def spool_folder(worker: str) -> Path:
    """The folder exists from before the worker's first claim until the last of its results has been stored."""
    return app_options().home / "spool" / worker


def recover_expired(now: datetime) -> None:
    """Give up the attempts that their own machines have ended by now, and polls, which are safe to repeat.

    The caller must have been in touch with the database for a whole lease, so that live workers could report first.
    """
    expired = Attempt.objects.running().filter(Q(give_up_at__lt=now) | Q(lease_until__lt=now, handle__isnull=False))
    if expired.exists():
        with write_transaction(idle_timeout=5):
            lose_attempts(load_matching(expired), "Its worker was out of touch for too long, so it was given up.", now)


def recover_dead(now: datetime) -> None:
    """Sign off processes that have died on this machine. Attempts with a spool are left for a worker to adopt."""
    for name in Process.objects.filter(host=socket.gethostname(), stopped=False).values_list("name", flat=True):
        if has_died(name):
            with write_transaction(idle_timeout=5):
                if not spool_folder(name).exists():
                    lose_attempts(load_matching(Attempt.objects.running().filter(worker=name)), "Its worker died.", now)
                Process.objects.filter(name=name).update(stopped=True)
            remove_wakeup_pipe(name)


def lose_attempts(attempts: list[AttemptRow], reason: str, now: datetime) -> None:
    """End the attempts as lost. Their retries apply."""
    finish_in_isolation([Result(attempt, Outcome(OutcomeState.LOST, reason)) for attempt in attempts], now)
