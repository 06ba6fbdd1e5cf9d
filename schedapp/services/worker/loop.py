"""Claims attempts, hands them to its runner, and stores what they print and how they end. Both executors use this."""

import logging
import select
import threading
import time
from collections.abc import Callable
from datetime import datetime

from schedapp.engine.execution.claim import claim, open_lanes, renew_leases, start_time
from schedapp.engine.execution.finish import Result, finish, finish_in_isolation
from schedapp.engine.execution.logs import store_logs
from schedapp.engine.heartbeats import BEAT_SECONDS, beat
from schedapp.engine.isolation import is_outage, isolate
from schedapp.engine.storage.checkpoints import Checkpoints
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Attempt, Process, Watch
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import ANY_QUEUE, Claimant, named_queues
from schedapp.models.queries.queue import live_claims
from schedapp.models.rows import AttemptRow
from schedapp.models.sql import connection
from schedapp.runner.control import deadline_clock
from schedapp.runner.descendants import KILL_AFTER_SECONDS
from schedapp.runner.task import OutcomeState
from schedapp.services.files.watcher import FileWatcher
from schedapp.services.warm_up import warm_up
from schedapp.services.worker.in_flight import InFlight
from schedapp.services.worker.tasks import prepare_task

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_LOG_SECONDS = 0.1
_BATCH_SECONDS = 0.01
_QUIET_SECONDS = 0.001
# A runner begins to end its jobs this long before the scheduler may give them up.
_SECONDS_TO_END_JOBS = 2 * KILL_AFTER_SECONDS


class Worker:
    """Results and new claims share one transaction, so a busy worker commits far less than once a run."""

    def __init__(self, process: Process, give_up_after: float | None) -> None:
        self.in_flight = InFlight(process)  # First, so that the runner starts meanwhile.
        warm_up()
        self.process, self.give_up_after = process, give_up_after
        self.claimant = Claimant.of(process, give_up_after=give_up_after)
        self.draining = False  # It claims nothing more.
        self.ending = False  # It ends its jobs.
        # Told, after each commit, of the attempts that were claimed and of those whose results were stored.
        self.on_commit: Callable[[list[AttemptRow], list[AttemptRow]], None] | None = None
        self._checkpoints = Checkpoints()
        self._file_watcher: threading.Thread | None = None
        self._stop_watching = threading.Event()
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
            self._sync_with_database(moment)
        except Exception as error:  # Jobs carry on, and their results wait in the spool.
            if is_outage(error):
                log.error("The worker cannot use the database, and will keep trying: %s", error)
                connection.close()
            else:
                log.exception("The worker met an unexpected error, and will save its results one by one.")
                self._after_fault = True
            flight.is_in_doubt = True
            self._retry_at, self._woken = time.monotonic() + _POLL_SECONDS, True

    def stop_watching_files(self) -> None:
        self._stop_watching.set()
        if self._file_watcher:
            self._file_watcher.join(_POLL_SECONDS)

    def _watch_files(self) -> None:
        """The thread, and its connection, exist only while some trigger has `files`."""
        if not (self._file_watcher and self._file_watcher.is_alive()) and Watch.objects.exists():
            watcher = FileWatcher(self.process)
            self._file_watcher = threading.Thread(target=watcher.run, args=[self._stop_watching], daemon=True)
            self._file_watcher.start()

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

    def _sync_with_database(self, moment: float) -> None:
        flight, woken, self._woken = self.in_flight, self._woken, False
        polling = moment >= self._poll_at
        if polling:
            self._poll_at = moment + _POLL_SECONDS
            flight.check_runners(may_adopt=not self.draining)
        if flight.needs_reconciling():
            with write_transaction(idle_timeout=5, lock=Lock.WORK) as now:
                adopted = flight.reconcile(now)
            flight.add_adopted(adopted)
            self._beat_at = 0
        if flight.held and (woken or polling):
            self._obey_stops()
        free = 0 if self.draining else flight.free_slots()
        beating = moment >= self._beat_at
        if beating and ANY_QUEUE in self.process.queues:
            self.claimant = Claimant.of(self.process, named_queues(), self.give_up_after)
        has_news = flight.outcomes or flight.notes or flight.is_full or (flight.logs and moment >= self._logs_at)
        if beating or has_news or (free and (woken or (polling and open_lanes(self.claimant)[0]))):
            self._store_and_claim(free, beating, self.give_up_after)
            self._checkpoints.run_if_needed()
        if beating and not self.draining:
            self._watch_files()

    def _obey_stops(self) -> None:
        running = self.in_flight.running()
        stop_by_claim = live_claims([attempt_id for attempt_id, _ in running])
        for its_claim, held in running.items():
            stop = stop_by_claim.get(its_claim)
            if stop is None:
                held.revoked_at = held.revoked_at or time.monotonic()
                held.runner.stop(its_claim, OutcomeState.LOST, "Its claim was revoked.")
            # A poll is short, and must not lose its handle.
            elif stop and held.attempt and not held.attempt.step.kind.is_polled:
                held.runner.stop(its_claim, OutcomeState(stop), "")

    def _store_and_claim(self, free: int, beating: bool, give_up_after: float | None) -> None:
        flight, began = self.in_flight, deadline_clock()
        running = [held.attempt for held in flight.running().values() if held.attempt]
        # A backfill leaves one slot for live work, unless there is only one.
        backfill_slots = max(self.process.slots - 1, 1) - sum(bool(attempt.run.backfill_id) for attempt in running)
        with write_transaction(idle_timeout=5, lock=Lock.WORK) as now:
            moment = time.monotonic()
            if beating:
                beat(self.process, now)
                renew_leases(running, now, give_up_after)
            self._store(now)
            free = 0 if self._after_fault else free  # In case claiming was what failed.
            claimed = claim(self.claimant, free, now, backfill_slots, {attempt.id for attempt in running})
            # Inside the claim's transaction, so that an outage cannot leave an attempt claimed but unable to start.
            tasks = [prepare_task(attempt, now) for attempt in claimed]
        self._logs_at = moment + _LOG_SECONDS
        if beating:
            self._beat_at = moment + BEAT_SECONDS
            flight.set_deadline(give_up_after and began + give_up_after - _SECONDS_TO_END_JOBS)
        self._woken |= self._after_fault
        self._is_busy, self._after_fault = bool(claimed) or not free, False
        early = (start_time(claimed, to_micros(now)) - to_micros(now)) / SECOND
        returned = [attempt for key in flight.outcomes if (attempt := flight.held[key].attempt)]
        with flight.forgetting_stored():  # The runner can then work while the files are deleted.
            flight.launch(claimed, tasks, moment + early)
        if self.on_commit:
            self.on_commit(claimed, returned)

    def _store(self, now: datetime) -> None:
        flight, local_now = self.in_flight, time.time()
        logs = list(flight.logs.values())
        results = [
            Result(attempt, outcome, max(local_now - outcome.ended, 0))
            for key, outcome in flight.outcomes.items()
            if (attempt := flight.held[key].attempt)
        ]
        if self._after_fault:  # Notes are dropped: they only say what a job is waiting for, and one may be the cause.
            isolate(logs, lambda some: store_logs(some, to_micros(now), local_now), lambda *_: None)
            finish_in_isolation(results, now)
            return
        if logs:
            store_logs(logs, to_micros(now), local_now)
        for (attempt_id, token), note in flight.notes.items():
            Attempt.objects.filter(pk=attempt_id, token=token).update(reason=note)
        finish(results, now)
