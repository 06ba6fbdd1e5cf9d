"""A worker's life from start to sign-off, whichever executor drives its turns."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from django.db import DatabaseError, InterfaceError

from schedapp.engine.processes import new_process, sign_off
from schedapp.engine.wakeups import Doorbell
from schedapp.executors.worker import Worker
from schedapp.runner.runner import KILL_AFTER_SECONDS, Runner

log = logging.getLogger(__name__)


@contextmanager
def on_shift(queues: list[str], slots: int, interruptible: bool) -> Iterator[tuple[Worker, Doorbell]]:
    """Whatever still runs when the block ends is killed, so call `end_shift` first."""
    process = new_process("worker", slots, queues, interruptible)
    with closing(Doorbell(process.name)) as bell, closing(Runner(most_idle=slots)) as runner:
        yield Worker(process, runner, slots), bell


def end_shift(worker: Worker, grace: float) -> None:
    """Running jobs have `grace` seconds to end by themselves."""
    worker.draining = True
    if worker.held:
        log.info("Waiting up to %g seconds for %d running jobs.", grace, len(worker.held))
    _turn_until_idle(worker, grace)
    worker.abandon("Its worker was shut down before it ended.")
    _turn_until_idle(worker, KILL_AFTER_SECONDS + 5)
    with suppress(DatabaseError, InterfaceError):
        sign_off(worker.process)


def _turn_until_idle(worker: Worker, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while worker.held and time.monotonic() < deadline:
        worker.turn()
