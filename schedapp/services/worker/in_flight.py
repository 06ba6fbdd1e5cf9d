"""The attempts that a worker looks after, the runners that they are in, and what is still to be stored of them."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from schedapp.runner.client import RunnerClient
from schedapp.runner.control import RunnerState
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.prepare import launch_for
from schedapp.runner.reasons import tidy
from schedapp.runner.task import CannotStart, Claim, Note, Outcome, OutcomeState, Output
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.transport import Assignment, Orphan, Transport

log = logging.getLogger(__name__)

_MOST_UNSTORED_BYTES = 4_000_000  # The rest of the logs stays on disk until a transaction has stored these.
_SECONDS_TO_HEAR_OF_REVOKED = 15
_SECONDS_FOR_A_RESTART = 10


@dataclass(slots=True)
class HeldAttempt:
    runner: RunnerClient
    attempt: Assignment | None  # Unset for an adopted job that the database has no more use for.
    log: LogWriter
    revoked_at: float | None = None  # When the worker found that its claim had been given up.


class InFlight:
    def __init__(self, transport: Transport, machine: Machine) -> None:
        self.held: dict[Claim, HeldAttempt] = {}
        self.outcomes: dict[Claim, Outcome] = {}
        self.logs: dict[Claim, LogWriter] = {}
        self.notes: dict[Claim, str] = {}
        self._transport, self._machine, self._profile, self._unstored_bytes = transport, machine, transport.profile, 0
        self._spool = machine.spools / self._profile.name
        self._own = RunnerClient.start(self._spool, self._profile.slots)
        self._deadline: float | None = None
        self._orphaned_since: dict[str, float] = {}
        self._adopted: list[RunnerClient] = []
        self._orphans: list[RunnerClient] = []  # Locked, and not yet compared with the database.
        self.is_in_doubt = False  # An exchange failed here, but its claims may have been committed all the same.

    @property
    def has_more(self) -> bool:
        return bool(self.held) and any(runner.spool.has_more for runner in self._runners())

    @property
    def is_full(self) -> bool:
        return self._unstored_bytes >= _MOST_UNSTORED_BYTES

    def running(self) -> dict[Claim, HeldAttempt]:
        return {claim: held for claim, held in self.held.items() if claim not in self.outcomes}

    def free_slots(self) -> int:
        """No slot is free while a job that was given up is ending, since its retry may be next in the queue."""
        running, recently = self.running().values(), time.monotonic() - _SECONDS_TO_HEAR_OF_REVOKED
        is_ending_revoked = any(held.revoked_at and held.revoked_at > recently for held in running)
        if is_ending_revoked or self._own.state != RunnerState.ALIVE:
            return 0
        to_be_adopted = sum(len(runner.unfinished) for runner in self._orphans)
        return max(self._profile.slots - len(running) - to_be_adopted, 0)

    def descriptors(self) -> list[int]:
        return [self._own.socket.fileno()] if self._own.socket and self._own.state == RunnerState.ALIVE else []

    def count_announced(self) -> int:
        """Return how many more outcomes the worker's own runner has announced."""
        assert self._own.socket
        try:
            count = len(self._own.socket.recv(65_536, socket.MSG_DONTWAIT))
        except OSError:
            count = 0
        if not count:
            self._own.check()
        return count

    def read(self) -> None:
        """Take what is new in the spools."""
        if not self.held or self.is_full:
            return
        for runner in self._runners():
            for claim, record in runner.read():
                if (held := self.held.get(claim)) is None:
                    continue
                if isinstance(record, Outcome):
                    self.outcomes[claim] = record
                elif isinstance(record, Note):
                    self.notes[claim] = record.text
                elif isinstance(record, Output) and held.attempt:
                    held.log.add(record)
                    self.logs[claim] = held.log
                    self._unstored_bytes += len(record.data)

    def launch(self, attempts: list[Assignment], start_at: float) -> None:
        launches = []
        for attempt in attempts:
            task, attempt.task = attempt.task, ""  # Its secrets and inputs are not kept for as long as it runs.
            self.held[attempt.claim] = HeldAttempt(self._own, attempt, LogWriter(attempt.claim[0]))
            try:
                if isinstance(task, str):
                    raise CannotStart(task)
                launches.append(launch_for(task))
            except Exception as error:  # Or it would stay claimed, with no process to end it.
                failure = Outcome(OutcomeState.FAILED, tidy(str(error)), never_started=True, ended=time.time())
                self.outcomes[attempt.claim] = failure
        if launches:
            self._own.launch(launches, start_at)

    @contextmanager
    def forgetting_stored(self) -> Iterator[None]:
        """Enter once the logs, notes and outcomes have been committed. Their files are deleted as the block ends."""
        for writer in self.logs.values():
            writer.pending.clear()
        ended, runners = set(self.outcomes), {self.held[claim].runner for claim in (*self.outcomes, *self.logs)}
        for claim in ended:
            del self.held[claim]
        self.outcomes, self.logs, self.notes, self._unstored_bytes = {}, {}, {}, 0
        try:
            yield
        finally:
            for runner in runners:
                runner.spool.delete_stored(ended)

    def stop_all(self, reason: str) -> None:
        for claim, held in self.running().items():
            held.runner.stop(claim, OutcomeState.LOST, reason)

    def set_deadline(self, deadline: float | None) -> None:
        self._deadline = deadline
        for runner in self._runners():
            runner.set_deadline(deadline)

    def check_runners(self, may_adopt: bool) -> None:
        """Remove runners that have ended, replace this worker's own if it has, and find runners with no worker."""
        in_use = {held.runner for held in self.held.values()}
        for runner in self._runners():
            runner.check()
            if runner is not self._own and runner.state != RunnerState.ALIVE and runner not in in_use:
                self._adopted.remove(runner)
                runner.remove()
        for runner in self._orphans:
            runner.list_attempts()
        if not may_adopt:
            return
        if self._own.state != RunnerState.ALIVE and self._own not in in_use:
            self._own.remove()
            self._own = RunnerClient.start(self._spool, self._profile.slots)
            self._own.set_deadline(self._deadline)
        for runner in RunnerClient.orphans(self._machine.spools, self._transport.may_share_home):
            with ExitStack() as unless_wanted:
                unless_wanted.callback(runner.close)
                if self._should_adopt(runner):
                    self._orphans.append(runner)
                    unless_wanted.pop_all()

    def _should_adopt(self, runner: RunnerClient) -> bool:
        predecessor = self._transport.predecessor(runner.name)
        if predecessor is None:  # Its attempts, if it has any, are in another database.
            return runner.state != RunnerState.ALIVE and not runner.unfinished
        if runner.state != RunnerState.ALIVE:
            return True
        # Adopted jobs come under this worker's slots, grace and deadline, so a worker like their own goes first.
        if self._profile.interruptible and not predecessor.interruptible:
            return False
        waited = time.monotonic() - self._orphaned_since.setdefault(runner.name, time.monotonic())
        return waited > _SECONDS_FOR_A_RESTART or not set(predecessor.queues).isdisjoint(self._profile.queues)

    def needs_reconciling(self) -> bool:
        return self.is_in_doubt or bool(self._adoptable())

    def reconcile(self, deadline: float | None) -> None:
        """Make the database agree with the spools. `deadline` is for adopted runners that have none."""
        orphans = [Orphan(it.name, list(it.unfinished), it.state == RunnerState.KILLED) for it in self._adoptable()]
        wanted, adopted = self._transport.reconcile(list(self.held) if self.is_in_doubt else None, orphans), {}
        for runner in self._adoptable():
            if deadline:  # The next renewal gives their attempts one, even if its reply is lost.
                runner.ensure_deadline(deadline)
            for claim in runner.unfinished:
                attempt, stored_bytes = wanted.get(claim, (None, 0))
                adopted[claim] = HeldAttempt(runner, attempt, LogWriter(claim[0], stored_bytes))
        if adopted:
            log.info("Adopted from an earlier worker: %s.", describe(list(adopted.values())))
        self.held |= adopted
        self._adopted += self._adoptable()
        self._orphans = [runner for runner in self._orphans if runner not in self._adopted]
        self.is_in_doubt = False

    def close(self) -> None:
        """Let go of the runners. Whatever is still running carries on."""
        needed = {*self._orphans, *(held.runner for held in self.held.values())}
        if self.is_in_doubt:  # The folder is how the next worker learns of claims that this one never heard of.
            needed.add(self._own)
        for runner in (*self._runners(), *self._orphans):
            if runner in needed:
                runner.close()
            else:
                runner.remove()

    def _runners(self) -> list[RunnerClient]:
        return [self._own, *self._adopted]

    def _adoptable(self) -> list[RunnerClient]:
        return [runner for runner in self._orphans if runner.has_filed_all_launches]


def describe(jobs: list[HeldAttempt]) -> str:
    names = [f"{held.attempt.job_name} (run {held.attempt.run_id})" for held in jobs if held.attempt]
    return ", ".join(dict.fromkeys(names)) or "nothing that is still wanted"
