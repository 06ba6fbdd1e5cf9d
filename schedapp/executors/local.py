"""The worker that needs no broker: it waits on its doorbell and polls the database."""

import logging
import time
from contextlib import closing, suppress

from django.db import DatabaseError, InterfaceError

from schedapp.engine.processes import new_process, sign_off
from schedapp.engine.wakeups import Doorbell
from schedapp.executors.stopping import StopSignal
from schedapp.executors.worker import Worker
from schedapp.runner.runner import KILL_AFTER_SECONDS, Runner

log = logging.getLogger(__name__)

_TIDY_SECONDS = 1


def run_worker(queues: list[str], slots: int, interruptible: bool, grace: float) -> None:
    """Until Ctrl-C or TERM. Running jobs then have `grace` seconds to end by themselves."""
    process = new_process("worker", slots, queues, interruptible)
    with closing(Doorbell(process.name)) as bell, closing(Runner(most_idle=slots)) as runner:
        stop, worker = StopSignal(bell.ring), Worker(process, runner, slots)

        def answer() -> None:
            bell.answer()
            worker.wake()

        runner.watch(bell.fileno(), answer)
        tidy_at = 0.0
        while not stop.is_set:
            if time.monotonic() >= tidy_at:
                runner.tidy_up(keep_spare=len(worker.held) < slots)
                tidy_at = time.monotonic() + _TIDY_SECONDS
            worker.turn()
        drain(worker, grace)
        with suppress(DatabaseError, InterfaceError):
            sign_off(process)


def drain(worker: Worker, grace: float) -> None:
    worker.draining = True
    if worker.held:
        log.info("Waiting up to %g seconds for %d running jobs.", grace, len(worker.held))
    _turn_until_idle(worker, grace)
    worker.abandon("Its worker was shut down before it ended.")
    _turn_until_idle(worker, KILL_AFTER_SECONDS + 5)


def _turn_until_idle(worker: Worker, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while worker.held and time.monotonic() < deadline:
        worker.turn()
