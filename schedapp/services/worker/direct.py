"""A worker's transport to the database. A server also answers each request of a token worker with one of these."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from schedapp.conf import app_options
from schedapp.engine.definitions.bundles import read_archive
from schedapp.engine.execution.adoption import adopt, release_unlaunched
from schedapp.engine.execution.claim import claim, open_lanes, renew_leases, start_time
from schedapp.engine.execution.finish import Result, finish, finish_in_isolation
from schedapp.engine.execution.logs import store_logs
from schedapp.engine.heartbeats import BEAT_SECONDS, beat, new_process, sign_off
from schedapp.engine.isolation import is_outage, isolate
from schedapp.engine.storage.checkpoints import Checkpoints
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.engine.wakeups import WakeupListener
from schedapp.models import Attempt, Process, Watch, sql
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.installation import ANY_QUEUE, Claimant, named_queues
from schedapp.models.queries.log_chunks import end_of_log
from schedapp.models.queries.queue import live_claims
from schedapp.models.rows import AttemptRow
from schedapp.models.sql import connection
from schedapp.project import own_project
from schedapp.runner.task import Claim, Task
from schedapp.services.files.watcher import FileWatcher
from schedapp.services.worker.lifecycle import WorkerOptions, work_until_stopped
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.tasks import prepare_task
from schedapp.services.worker.transport import Adopted, Assignment, Orphan, Profile, Reply, Report, Unreachable

_SECONDS_TO_HAND_OVER_FILES = 0.5


def run_without_broker(options: WorkerOptions) -> None:
    """Work until told to stop, waiting on the wake-up pipe and polling the database."""
    with own_process(options) as (transport, wakeups):
        work_until_stopped(transport, own_machine(), wakeups, options)


@contextmanager
def own_process(options: WorkerOptions) -> Iterator[tuple["DirectTransport", WakeupListener]]:
    process = new_process(ProcessRole.WORKER, options.slots, options.queues, options.interruptible)
    # This machine cannot be cut off from a SQLite file, so its jobs need no deadline.
    give_up_after = app_options().give_up_after or (options.give_up_after if sql.is_postgres() else None)
    with closing(WakeupListener(process.name)) as wakeups:
        yield DirectTransport(process, give_up_after), wakeups


def own_machine() -> Machine:
    return Machine(app_options().home, own_project())


def profile_of(process: Process) -> Profile:
    return Profile(process.name, process.queues, process.slots, process.interruptible)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_outage(error):
            raise
        connection.close()
        raise Unreachable(f"The worker cannot use the database, and will keep trying: {error}") from error


class DirectTransport:
    def __init__(self, process: Process, give_up_after: float | None) -> None:
        self.process, self.profile, self.give_up_after = process, profile_of(process), give_up_after
        self.may_share_home = sql.is_postgres()
        self.claimant = Claimant.of(process, give_up_after=give_up_after)
        self.attempts: dict[Claim, AttemptRow] = {}  # What a report says of any other claim is ignored.
        # Told, after each commit, of the attempts that were claimed and of those whose results were stored.
        self.on_commit: Callable[[list[AttemptRow], list[AttemptRow]], None] | None = None
        self._committed: tuple[list[AttemptRow], list[AttemptRow]] = ([], [])
        self._has_beaten = False
        self._checkpoints = Checkpoints()
        self._file_watcher: threading.Thread | None = None
        self._stop_watching = threading.Event()

    def beat_seconds(self, is_idle: bool) -> float:
        return BEAT_SECONDS

    def has_work(self) -> bool:
        with _reaching():
            return bool(open_lanes(self.claimant)[0])

    def stops(self, claims: list[Claim]) -> dict[Claim, str]:
        with _reaching():
            return live_claims([attempt_id for attempt_id, _ in claims])

    def exchange(self, report: Report) -> Reply:
        with _reaching(), write_transaction(idle_timeout=5, lock=Lock.WORK) as now:
            claimed, reply = self.store_and_claim(report, now, time.time())
        self.attempts.update((attempt.claim, attempt) for attempt in claimed)
        if self.on_commit:
            self._committed = claimed, [self.attempts[key] for key in report.outcomes if key in self.attempts]
        for key in report.outcomes:
            self.attempts.pop(key, None)
        self._has_beaten = report.renews
        return reply

    def store_and_claim(self, report: Report, now: datetime, local_now: float) -> tuple[list[AttemptRow], Reply]:
        """Call inside `write_transaction`. `local_now` is by the clock of the worker's machine."""
        moment, micros = time.monotonic(), to_micros(now)
        running = [self.attempts[key] for key in report.running if key in self.attempts]
        if report.renews:
            if not self.process.token_worker_id:  # Its server has recorded the heartbeat already.
                beat(self.process, now)
            renew_leases(running, now, report.give_up_after)
            if ANY_QUEUE in self.process.queues:
                self.claimant = Claimant.of(self.process, named_queues(), self.give_up_after)
        self._store(report, now, local_now)
        # A backfill leaves one slot for live work, unless there is only one.
        backfill_slots = max(self.process.slots - 1, 1) - sum(bool(attempt.run.backfill_id) for attempt in running)
        claimed = claim(self.claimant, report.free, now, backfill_slots, {key[0] for key in report.running})
        # Inside the claim's transaction, so that an outage cannot leave an attempt claimed but unable to start.
        assigned = [_assignment(attempt, prepare_task(attempt, now)) for attempt in claimed]
        return claimed, Reply(assigned, moment + (start_time(claimed, micros) - micros) / SECOND, report.renews)

    def _store(self, report: Report, now: datetime, local_now: float) -> None:
        logs = [writer for key, writer in report.logs.items() if key in self.attempts]
        results = [
            Result(self.attempts[key], outcome, max(local_now - outcome.ended, 0))
            for key, outcome in report.outcomes.items()
            if key in self.attempts
        ]
        if report.one_by_one:  # Notes are dropped: they only say what a job is waiting for, and one may be the cause.
            isolate(logs, lambda some: store_logs(some, to_micros(now), local_now), lambda *_: None)
            finish_in_isolation(results, now)
            return
        if logs:
            store_logs(logs, to_micros(now), local_now)
        for attempt_id, token in report.notes.keys() & self.attempts.keys():
            Attempt.objects.filter(pk=attempt_id, token=token).update(reason=report.notes[attempt_id, token])
        finish(results, now)

    def tidy_up(self) -> None:
        with _reaching():
            if self.on_commit:
                self.on_commit(*self._committed)
            self._checkpoints.run_if_needed()
            if self._has_beaten and not self._stop_watching.is_set():
                self._watch_files()

    def predecessor(self, name: str) -> Profile | None:
        with _reaching():
            found = Process.objects.filter(name=name, token_worker=self.process.token_worker_id).first()
        return profile_of(found) if found else None

    def reconcile(self, held: list[Claim] | None, orphans: list[Orphan]) -> Adopted:
        with _reaching(), write_transaction(idle_timeout=5, lock=Lock.WORK) as now:
            if held is not None:
                release_unlaunched(self.process.name, held, False, now)
            rows: dict[Claim, AttemptRow] = {}
            for orphan in orphans:
                rows |= adopt(orphan.worker, orphan.claims, self.process.name)
                release_unlaunched(orphan.worker, orphan.claims, orphan.was_killed, now)
            adopted = {key: (_assignment(row), end_of_log(row.id)[0]) for key, row in rows.items()}
        kept = self.attempts if held is None else {key: self.attempts[key] for key in held if key in self.attempts}
        self.attempts = kept | rows
        return adopted

    def read_code(self, digest: str) -> bytes:
        with _reaching():
            return read_archive(digest)

    def stop_claiming(self) -> None:
        self._stop_watching.set()
        if self._file_watcher:
            self._file_watcher.join(_SECONDS_TO_HAND_OVER_FILES)

    def sign_off(self) -> None:
        sign_off(self.process)

    def _watch_files(self) -> None:
        """The thread, and its connection, exist only while some trigger has `files`."""
        if not (self._file_watcher and self._file_watcher.is_alive()) and Watch.objects.exists():
            watcher = FileWatcher(self.process)
            self._file_watcher = threading.Thread(target=watcher.run, args=[self._stop_watching], daemon=True)
            self._file_watcher.start()


def _assignment(attempt: AttemptRow, task: Task | str = "") -> Assignment:
    is_polled = (task if isinstance(task, Task) else attempt).step.kind.is_polled
    return Assignment(attempt.claim, attempt.job_name, attempt.job_uuid, attempt.run.id, is_polled, task)
