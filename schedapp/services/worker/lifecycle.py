"""A worker's life from start to sign-off, whichever transport it has and whichever executor drives its turns."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from schedapp.runner.descendants import KILL_AFTER_SECONDS
from schedapp.services.stopping import StopSignal
from schedapp.services.worker.in_flight import describe
from schedapp.services.worker.loop import Worker
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.transport import Dismissed, Transport, Unreachable, Wakeups
from schedapp.timetable.wording import counted

log = logging.getLogger(__name__)

_SECONDS_FOR_SECOND_CTRL_C = 3
_SECONDS_TO_STORE = 1
_DRAIN_SECONDS = 8  # Docker kills a container 10 seconds after it is told to stop.
_GIVE_UP_SECONDS, _INTERRUPTIBLE_GIVE_UP_SECONDS = 900, 60


@dataclass(frozen=True)
class WorkerOptions:
    queues: list[str]
    slots: int
    interruptible: bool = False
    grace: float | None = None

    @property
    def drain_seconds(self) -> float | None:
        """How long jobs get before a stop ends them. None lets them carry on, which needs a machine that stays."""
        if self.grace is None and (self.interruptible or _container_ends_with_us()):
            return _DRAIN_SECONDS
        return self.grace

    @property
    def give_up_after(self) -> float:
        """The default for a worker that can be cut off from the database."""
        return _INTERRUPTIBLE_GIVE_UP_SECONDS if self.interruptible else _GIVE_UP_SECONDS


def _container_ends_with_us() -> bool:
    """Whether this is a container's main command, perhaps behind a launcher. A real init starts its own sessions."""
    session = os.getsid(0)
    with suppress(OSError):  # dumb-init does too, for its one child.
        return session == 1 or (
            Path("/proc/1/comm").read_text() == "dumb-init\n"
            and str(session) in Path("/proc/1/task/1/children").read_text().split()
        )
    return False


def work_until_stopped(transport: Transport, machine: Machine, wakeups: Wakeups, options: WorkerOptions) -> None:
    """Raises `Dismissed` if that is what stopped it."""
    with running_worker(transport, machine, wakeups, options) as (worker, stop):

        def on_wakeup() -> None:
            wakeups.clear()
            worker.wake()

        worker.watch(wakeups.fileno(), on_wakeup)
        while not (stop.is_set or worker.dismissal):
            worker.turn()


@contextmanager
def running_worker(
    transport: Transport, machine: Machine, wakeups: Wakeups, options: WorkerOptions
) -> Iterator[tuple[Worker, StopSignal]]:
    """When the block ends, the worker stops as `options` and the signals ask."""
    stop = StopSignal(wakeups.notify)
    worker = Worker(transport, machine)
    with closing(worker.in_flight):
        yield worker, stop
        if worker.dismissal:
            _end_jobs_unreported(worker)
            raise worker.dismissal
        _stop_worker(worker, stop, options.drain_seconds)
    transport.sign_off()


def _end_jobs_unreported(worker: Worker) -> None:
    """A deadline that has passed has the runners end their jobs by themselves."""
    if running := list(worker.in_flight.running().values()):
        log.warning("Ending %s.", describe(running))
    worker.in_flight.set_deadline(0)


def _stop_worker(worker: Worker, stop: StopSignal, grace: float | None) -> None:
    flight, worker.draining = worker.in_flight, True
    worker.transport.stop_claiming()

    def is_told_to_end() -> bool:
        return stop.ctrl_c_count > 1

    running = list(flight.running().values())
    if running and grace is not None:
        log.info("Waiting up to %g seconds for %s: %s.", grace, counted(len(running), "running job"), describe(running))
        _turn_until_idle(worker, grace, is_told_to_end)
    elif running and stop.ctrl_c_count:
        advice = f"Press Ctrl-C again within {_SECONDS_FOR_SECOND_CTRL_C} seconds to end them instead"
        log.info("These will carry on: %s. %s.", describe(running), advice)
        _turn_until_idle(worker, _SECONDS_FOR_SECOND_CTRL_C, is_told_to_end)
    if flight.running() and (grace is not None or is_told_to_end()):
        log.info("Ending %s.", describe(list(flight.running().values())))
        worker.ending = True
        _turn_until_idle(worker, KILL_AFTER_SECONDS + 5, lambda: False)
    else:
        _turn_until_idle(worker, _SECONDS_TO_STORE, lambda: not flight.outcomes)
    if flight.held:
        _leave_jobs(worker, may_carry_on=grace is None and not is_told_to_end())


def _leave_jobs(worker: Worker, may_carry_on: bool) -> None:
    flight = worker.in_flight
    try:
        if may_carry_on:
            worker.lift_deadlines()
    except (Unreachable, Dismissed):
        if flight.running() and worker.transport.give_up_after:
            log.warning("The worker is out of touch, so its jobs are ended unless one is in touch by their deadline.")
    if running := list(flight.running().values()):
        log.info("Carrying on, for the next worker on this machine to adopt: %s.", describe(running))
    if ended := [flight.held[claim] for claim in flight.outcomes]:
        log.warning("Results wait on this machine's disk for its next worker to store: %s.", describe(ended))


def _turn_until_idle(worker: Worker, seconds: float, is_over: Callable[[], object]) -> None:
    deadline = time.monotonic() + seconds
    while worker.in_flight.held and time.monotonic() < deadline and not is_over():
        worker.turn()
