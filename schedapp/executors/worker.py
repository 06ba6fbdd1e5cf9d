"""Claims attempts, runs them, and saves what they print and how they end. Both executors use this."""

import logging
import time
from dataclasses import dataclass
from datetime import datetime

from django.db import connection

from schedapp.engine.checkpoints import Checkpoints
from schedapp.engine.claim import check_claims, claim, open_lanes, renew_leases, start_time
from schedapp.engine.faults import is_outage
from schedapp.engine.finish import Result, finish, finish_apart
from schedapp.engine.logs import LogWriter, discard_log, store_logs
from schedapp.engine.place import is_interruptible
from schedapp.engine.processes import BEAT_SECONDS, beat
from schedapp.engine.transactions import Lock, writing
from schedapp.executors.tasks import task_for
from schedapp.executors.warm_up import warm_up
from schedapp.models import Process
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import Claimant, named_queues
from schedapp.models.rows import AttemptRow
from schedapp.runner.runner import Runner
from schedapp.runner.task import Task

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_LOG_SECONDS = 0.1
_TIDY_SECONDS = 1
_GATHER_SECONDS = 0.01
_QUIET_SECONDS = 0.001


@dataclass(slots=True)
class _Held:
    attempt: AttemptRow
    log: LogWriter
    interrupted: bool = False


class Worker:
    """Results and new claims share one transaction, so a busy worker commits far less than once a run."""

    def __init__(self, process: Process, runner: Runner, slots: int) -> None:
        warm_up()
        self.process, self.runner, self.slots = process, runner, slots
        self.claimant = Claimant.of(process)
        self.held: dict[int, _Held] = {}
        self.draining = False
        self._checkpoints = Checkpoints()
        self._woken, self._is_busy, self._after_fault = True, False, False
        self._unsaved_logs: dict[int, LogWriter] = {}
        self._poll_at = self._logs_at = self._beat_at = self._retry_at = self._tidy_at = 0.0

    def wake(self) -> None:
        """There may be work to claim, or a run to cancel."""
        self._woken = True

    def turn(self) -> None:
        """Wait until something happens, for half a second at most, and deal with it."""
        if time.monotonic() >= self._tidy_at:
            self.runner.tidy_up(keep_spare=not self.draining and len(self.held) < self.slots)
            self._tidy_at = time.monotonic() + _TIDY_SECONDS
        due = min(self._poll_at, self._logs_at) if self._unsaved_logs else self._poll_at
        is_ready = self._woken or self.runner.outcomes
        self.runner.poll(max(0 if is_ready else due, self._retry_at) - time.monotonic())
        if self._is_busy:
            self._gather()
        moment = time.monotonic()
        for task_id, stream, data in self.runner.outputs:
            writer = self._unsaved_logs[task_id] = self.held[task_id].log
            writer.add(stream, data, moment)
        self.runner.outputs.clear()
        if moment < self._retry_at:
            return
        try:
            self._talk_to_database(moment)
        except Exception as error:  # Jobs carry on, and their results wait here.
            if is_outage(error):
                log.error("The worker cannot use the database, and will keep trying: %s", error)
                connection.close()
            else:
                log.exception("The worker met an unexpected error, and will save its results one by one.")
                self._after_fault = True
            self._retry_at, self._woken = time.monotonic() + _POLL_SECONDS, True

    def _gather(self) -> None:
        """While work keeps coming, let quick jobs finish together, so that they share one transaction."""
        until, count = time.monotonic() + _GATHER_SECONDS, 0
        while count < (count := len(self.runner.outcomes)) < len(self.held) and time.monotonic() < until:
            quiet_at = time.monotonic() + _QUIET_SECONDS
            while len(self.runner.outcomes) == count and (left := quiet_at - time.monotonic()) > 0:
                self.runner.poll(left)

    def abandon(self, reason: str) -> None:
        """End every job. Their attempts are lost, and retries apply."""
        for key, held in self.held.items():
            if key not in self.runner.outcomes:
                held.interrupted = self.claimant.interruptible and is_interruptible(held.attempt.run, held.attempt.step)
                self.runner.stop(key, "lost", reason)

    def _talk_to_database(self, moment: float) -> None:
        woken, self._woken = self._woken, False
        polling = moment >= self._poll_at
        if polling:
            self._poll_at = moment + _POLL_SECONDS
        if self.held and (woken or polling):
            self._obey_stops()
        free = 0 if self.draining else self.slots - len(self.held) + len(self.runner.outcomes)
        beating = moment >= self._beat_at
        if beating and not self.process.queues:
            self.claimant = Claimant.of(self.process, named_queues())
        has_news = self.runner.outcomes or beating or (self._unsaved_logs and moment >= self._logs_at)
        if has_news or (free and (woken or (polling and open_lanes(self.claimant)[0]))):
            self._exchange(free, beating)
            self._checkpoints.run_if_needed()

    def _obey_stops(self) -> None:
        claims = check_claims(list(self.held))
        for key, held in self.held.items():
            token, stop = claims.get(key, (None, ""))
            if token != held.attempt.token:
                self.runner.stop(key, "lost", "Its claim was revoked.")
            elif stop and not held.attempt.step.connector:  # A connector's call is short, and must not lose its handle.
                self.runner.stop(key, stop, "")

    def _exchange(self, free: int, beating: bool) -> None:
        outcomes, writers = self.runner.outcomes, list(self._unsaved_logs.values())
        going = self.held.keys() - outcomes.keys()
        # A backfill leaves one slot for live work, unless there is only one.
        backfilling = sum(bool(self.held[key].attempt.run.backfill_id) for key in going)
        with writing(patience=5, lock=Lock.WORK) as now:
            moment = time.monotonic()
            if beating:
                beat(self.process, now)
                renew_leases([held.attempt for held in self.held.values()], now)
            if writers:
                store_logs(writers, to_micros(now), moment)
            results = [
                Result(self.held[key].attempt, outcome, moment - outcome.ended, self.held[key].interrupted)
                for key, outcome in outcomes.items()
            ]
            if self._after_fault:  # Nor does it claim, in case that was what failed.
                finish_apart(results, now)
                free, self._woken = 0, True
            else:
                finish(results, now)
            claimed = claim(self.claimant, free, now, max(self.process.slots - 1, 1) - backfilling, going)
            prepared = self._prepare(claimed, now) if claimed else []
        for writer in writers:
            writer.pending.clear()
        self._unsaved_logs.clear()
        self._logs_at = moment + _LOG_SECONDS
        if beating:
            self._beat_at = moment + BEAT_SECONDS
        for key in outcomes:
            del self.held[key]
        outcomes.clear()
        self._is_busy, self._after_fault = bool(claimed) or not free, False
        if (early := (start_time(claimed, to_micros(now)) - to_micros(now)) / SECOND) > 0:
            time.sleep(max(moment + early - time.monotonic(), 0))
        for held, task in prepared:
            self.held[held.attempt.id] = held
            if isinstance(task, Task):
                self.runner.start(task)
            else:
                self.runner.fail(held.attempt.id, task)

    def _prepare(self, claimed: list[AttemptRow], now: datetime) -> list[tuple[_Held, Task | str]]:
        """Inside the claim's transaction, so that an outage cannot leave an attempt claimed but unable to start."""
        prepared = list[tuple[_Held, Task | str]]()
        for attempt in claimed:
            if attempt.checks and attempt.step.sensor:
                discard_log(attempt.id)
            writer = LogWriter.resuming(attempt.id) if attempt.checks else LogWriter(attempt.id)
            try:
                prepared.append((_Held(attempt, writer), task_for(attempt, now)))
            except Exception as error:
                if is_outage(error):
                    raise
                prepared.append((_Held(attempt, writer), str(error)))
        return prepared
