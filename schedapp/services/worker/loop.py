"""Claims attempts, hands them to its runner, and stores what they print and how they end. Every worker uses this."""

import logging
import select
import time
from collections.abc import Callable

from schedapp.runner.control import deadline_clock
from schedapp.runner.descendants import KILL_AFTER_SECONDS
from schedapp.runner.task import OutcomeState
from schedapp.services.warm_up import warm_up
from schedapp.services.worker.in_flight import InFlight
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.transport import Dismissed, Report, Transport, Unreachable

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_LOG_SECONDS = 0.1
_BATCH_SECONDS = 0.01
_QUIET_SECONDS = 0.001
# A runner begins to end its jobs this long before the scheduler may give them up.
_SECONDS_TO_END_JOBS = 2 * KILL_AFTER_SECONDS


def _deadline(give_up_after: float | None) -> float | None:
    """Call it before renewing the claims, so that it comes before the time at which they are given up."""
    return give_up_after and deadline_clock() + give_up_after - _SECONDS_TO_END_JOBS


class Worker:
    """Results and new claims share one transaction, so a busy worker commits far less than once a run."""

    def __init__(self, transport: Transport, machine: Machine) -> None:
        self.in_flight = InFlight(transport, machine)  # First, so that the runner starts meanwhile.
        warm_up()
        self.transport, self._machine = transport, machine
        self.draining = False  # It claims nothing more.
        self.ending = False  # It ends its jobs.
        self.dismissal: Dismissed | None = None
        self._watched: dict[int, Callable[[], object]] = {}
        self._woken, self._is_busy, self._after_fault = True, False, False
        self._poll_at = self._logs_at = self._beat_at = self._retry_at = 0.0

    def watch(self, descriptor: int, on_readable: Callable[[], object]) -> None:
        """Have `turn` wake for something else as well."""
        self._watched[descriptor] = on_readable

    def wake(self) -> None:
        """Have the next turn look for work to claim and runs to cancel."""
        self._woken = True

    def turn(self) -> None:
        """Wait until something happens, for half a second at most, and deal with it."""
        flight, moment = self.in_flight, time.monotonic()
        if self.ending:
            flight.stop_all("Its worker was shut down before it ended.")
        is_ready = self._woken or flight.outcomes or flight.has_more
        due = min(self._poll_at, moment + _LOG_SECONDS) if flight.held else self._poll_at
        ended = self._wait(max(0 if is_ready else due, self._retry_at) - moment)
        if ended and self._is_busy:
            self._wait_for_batch(ended)
        flight.read()
        moment = time.monotonic()
        if moment < self._retry_at:
            return
        try:
            self._sync(moment)
        except Exception as error:  # Jobs carry on, and their results wait in the spool.
            if isinstance(error, Dismissed):
                self.dismissal = error
            elif isinstance(error, Unreachable):
                log.error("%s", error)
            else:
                log.exception("The worker met an unexpected error, and will save its results one by one.")
                self._after_fault = True
            flight.is_in_doubt = True
            self._retry_at, self._woken = time.monotonic() + _POLL_SECONDS, True

    def lift_deadlines(self) -> None:
        """Let the jobs carry on without a worker for as long as they take."""
        self._store_and_claim(free=0, beating=True, give_up_after=None)

    def _wait(self, seconds: float) -> int:
        """Wait for a watched descriptor or the runner. Return how many jobs it said had ended."""
        readable, ended = select.poll(), 0
        for descriptor in (*self._watched, *self.in_flight.descriptors()):
            readable.register(descriptor, select.POLLIN)
        for descriptor, _ in readable.poll(max(seconds, 0) * 1000):
            if descriptor in self._watched:
                self._watched[descriptor]()
            else:
                ended = self.in_flight.count_announced()
        return ended

    def _wait_for_batch(self, ended: int) -> None:
        """While work keeps coming, let quick jobs finish together, so that they share one transaction.

        Half of them is enough, which leaves the runner something to do during that transaction.
        """
        until, enough = time.monotonic() + _BATCH_SECONDS, len(self.in_flight.held) / 2
        while ended < enough and time.monotonic() < until:
            time.sleep(_QUIET_SECONDS)
            if not (more := self._wait(0)):
                return
            ended += more

    def _sync(self, moment: float) -> None:
        flight, woken, self._woken = self.in_flight, self._woken, False
        polling = moment >= self._poll_at
        if polling:
            self._poll_at = moment + _POLL_SECONDS
            flight.check_runners(may_adopt=not self.draining)
        if flight.needs_reconciling():
            flight.reconcile(_deadline(self.transport.give_up_after))
            self._beat_at = 0
        if flight.held and (woken or polling):
            self._obey_stops()
        free = 0 if self.draining else flight.free_slots()
        beating = moment >= self._beat_at
        has_news = flight.outcomes or flight.notes or flight.is_full or (flight.logs and moment >= self._logs_at)
        if beating or has_news or (free and (woken or (polling and self.transport.has_work()))):
            self._store_and_claim(free, beating, self.transport.give_up_after)

    def _obey_stops(self) -> None:
        running = self.in_flight.running()
        stop_by_claim = self.transport.stops(list(running))
        for its_claim, held in running.items():
            stop = stop_by_claim.get(its_claim)
            if stop is None:
                held.revoked_at = held.revoked_at or time.monotonic()
                held.runner.stop(its_claim, OutcomeState.LOST, "Its claim was revoked.")
            # A poll is short, and must not lose its handle.
            elif stop and held.attempt and not held.attempt.is_polled:
                held.runner.stop(its_claim, OutcomeState(stop), "")

    def _store_and_claim(self, free: int, beating: bool, give_up_after: float | None) -> None:
        flight, deadline = self.in_flight, _deadline(give_up_after)
        free = 0 if self._after_fault else free  # In case claiming was what failed.
        running = list(flight.running())
        reply = self.transport.exchange(
            Report(running, flight.logs, flight.notes, flight.outcomes, free, beating, give_up_after, self._after_fault)
        )
        # If the code cannot be fetched just now, the claims are given back as after any other failure.
        self._machine.equip(reply.claimed, self.transport.read_code)
        moment = time.monotonic()
        self._logs_at = moment + _LOG_SECONDS
        if reply.is_renewed:
            self._beat_at = moment + self.transport.beat_seconds(is_idle=not (running or reply.claimed))
            flight.set_deadline(deadline)
        self._woken |= self._after_fault
        self._is_busy, self._after_fault = bool(reply.claimed) or not free, False
        with flight.forgetting_stored():  # The runner can then work while the files are deleted.
            flight.launch(reply.claimed, reply.start_at)
        self.transport.tidy_up()
