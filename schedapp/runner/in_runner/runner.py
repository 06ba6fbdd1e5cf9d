"""Runs many jobs at once from one thread, without ever blocking on any of them."""

import sys
import time
from collections.abc import Callable

from schedapp.runner.descendants import ProcessTable, Termination, groups_of
from schedapp.runner.in_runner.background import seconds_to_next_check
from schedapp.runner.in_runner.events import Events
from schedapp.runner.in_runner.idle_processes import IdleProcesses
from schedapp.runner.in_runner.job import Job
from schedapp.runner.in_runner.limits import Limiter
from schedapp.runner.in_runner.outcomes import outcome_of, peak_memory_of
from schedapp.runner.in_runner.process import Process
from schedapp.runner.in_runner.process_manager import ProcessManager
from schedapp.runner.in_runner.transcript import Transcript
from schedapp.runner.in_runner.wait_queue import STARTED_AT_ONCE, Key, WaitQueues
from schedapp.runner.reasons import tidy
from schedapp.runner.spool import SpoolWriter
from schedapp.runner.task import CannotStart, Claim, Cleanup, Launch, Outcome, OutcomeState


class Runner:
    def __init__(self, folder: str, most_idle: int) -> None:
        self.events = Events()
        self.processes = ProcessManager(self.events, self._on_reply, self._on_exit)
        self._folder, self._most_idle = folder, most_idle
        self._jobs: dict[Claim, Job] = {}
        self._idle, self._queues = IdleProcesses(), WaitQueues()
        self._time_outs: dict[Job, float] = {}
        self._next_checks: dict[Job, float] = {}  # For jobs that have returned or been stopped, and may be over.
        self._limiter = Limiter()
        self._unsynced: list[tuple[float, SpoolWriter]] = []  # Of jobs that have ended, with the time.
        self._code_copies: set[str] = set()
        self._new_outcomes = 0

    def start(self, launches: list[Launch], start_at: float, refusal: str | None = None) -> None:
        """Make their processes ready, and start them at `start_at`, which is a few milliseconds away at most."""
        jobs = []
        for launch in launches:
            spool = SpoolWriter(self._folder, launch.claim, launch.log_start)
            job = self._jobs[launch.claim] = Job(launch, spool, Transcript(spool, [], launch.output_limit))
            if refusal:
                self._finish(job, Outcome(OutcomeState.LOST, refusal))
            elif self._try(self._make_ready, job):
                jobs.append(job)
        if (early := start_at - time.monotonic()) > 0:
            time.sleep(early)
        for job in jobs:
            self._try(self._begin, job)

    def stop(self, claim: Claim, state: OutcomeState, reason: str) -> None:
        """End all of the job's processes: TERM, then KILL. Its outcome comes once they are gone."""
        job = self._jobs.get(claim)
        if job is None or job.stopped_as:
            return
        if job.process is None:
            self._queues.leave(job)
            self._finish(job, Outcome(state, reason))
            return
        job.stopped_as, job.termination = Outcome(state, reason), None
        job.had_exited = job.process.exit_code is not None
        self._limiter.release(job)
        self._next_checks[job] = job.returned_at = time.monotonic()

    def stop_all(self, state: OutcomeState, reason: str) -> None:
        for claim in list(self._jobs):
            self.stop(claim, state, reason)

    def poll(self, timeout: float) -> int:
        """Wait for something to happen, and deal with it. Returns how many new outcomes are in the spool."""
        times = [*self._time_outs.values(), *self._next_checks.values(), *self._queues.growth_times()]
        times += self._limiter.check_times()
        self.events.wait(0 if self._new_outcomes else min([timeout, *(at - time.monotonic() for at in times)]))
        now = time.monotonic()
        self._finish_if_over([job for job, at in self._next_checks.items() if at <= now], now)
        for job in [job for job, at in self._time_outs.items() if at <= now]:
            del self._time_outs[job]
            self.stop(job.launch.claim, OutcomeState.TIMED_OUT, job.launch.timeout_reason)
        for key in self._queues.due_to_grow(now):
            if any(job.launch.reuse_key == key and job.process and not job.process.pid for job in self._jobs.values()):
                continue  # Their fork server is still starting, so more processes would only wait for it too.
            for _ in range(1 + self._busy_with(key) // 4):
                self._serve_queue(key)
        self._limiter.check(now)
        count, self._new_outcomes = self._new_outcomes, 0
        return count

    def tidy_up(self) -> None:
        """Do the housekeeping that is due about once a second."""
        now, table = time.monotonic(), ProcessTable()
        if self._jobs:
            _import_what_ending_needs()
        self._dismiss_surplus(now)
        self.processes.kill_overdue(now)
        for job in self._jobs.values():
            job.spool.flush()
            if job.stopped_as and job.process and not job.process.pid:
                self.processes.fork_servers.kill_if_never_started(job.launch)
            if job.process and job.process.pid and now - job.started_at > 1:
                job.process.kill_on_exit.hold({job.process.pid} | groups_of(table.of_job(job.process.pid, job.mark)))
        self._sync(now - 1)  # A worker normally stores an outcome within milliseconds, which spares the disk.

    def keep_nothing_idle(self) -> None:
        self._most_idle = 0
        self.tidy_up()

    def is_idle(self) -> bool:
        if self._jobs or self.processes.dismissed:
            return False
        self._sync(time.monotonic())
        return not self._unsynced

    def close(self) -> None:
        for folder in self._code_copies:
            _remove(folder)

    def _try(self, action: Callable[[Job], None], job: Job) -> bool:
        """Take a step towards starting the job, and return whether it worked. If not, the job fails."""
        try:
            action(job)
        except Exception as error:
            reason = str(error) if isinstance(error, CannotStart) else f"Could not start it: {error}"
            self._finish(job, Outcome(OutcomeState.FAILED, reason, never_started=True))
            return False
        return True

    def _make_ready(self, job: Job) -> None:
        launch = job.launch
        job.spool.open()
        if launch.secrets:
            job.transcript = Transcript(job.spool, launch.secrets, launch.output_limit)
        if launch.scratch:
            job.spool.write(Cleanup(launch.scratch, launch.container["removal"] if launch.container else None))
        if launch.code_copy:
            self._code_copies.add(launch.code_copy)
        if launch.request and launch.reuse_key is None:
            job.process = self.processes.start_python(launch)

    def _begin(self, job: Job) -> None:
        launch, key = job.launch, job.launch.reuse_key
        if launch.request is None:
            self._run_in(self.processes.start_command(job), job)
        elif key is None:
            self._run_in(job.process or self.processes.start_python(launch), job)
        elif key in self._queues or (not self._idle.find(key) and self._busy_with(key) >= STARTED_AT_ONCE):
            self._queues.join(key, job, time.monotonic())
        else:
            self._run_warm(job)

    def _run_warm(self, job: Job) -> None:
        process = self._idle.find(job.launch.reuse_key) or self.processes.start_python(job.launch)
        self._idle.discard(process)
        self._run_in(process, job)

    def _run_in(self, process: Process, job: Job) -> None:
        launch = job.launch
        process.job, job.process, job.started_at = job, process, time.monotonic()
        if launch.request:
            process.send(launch.request)
        if launch.timeout is not None:
            self._time_outs[job] = job.started_at + launch.timeout
        if (launch.cpu_limit or launch.memory_limit) and not launch.container:
            self._limiter.limit(job)

    def _serve_queue(self, key: Key) -> None:
        if job := self._queues.take(key):
            self._try(self._run_warm, job)

    def _busy_with(self, key: Key) -> int:
        return sum(job.process is not None and job.launch.reuse_key == key for job in self._jobs.values())

    def _on_reply(self, process: Process) -> None:
        job = process.job
        try:
            self._take_reply(process)
        except Exception as error:
            self._fail_alone(job, error)

    def _take_reply(self, process: Process) -> None:
        assert process.channel
        try:
            reply = process.receive()
        except EOFError:
            self.events.forget(process.channel.fileno())
            return
        if reply is None or (job := process.job) is None:
            return
        if reply.get("stale"):  # Its code or packages have changed on disk since they were imported.
            self.processes.fork_servers.retire(job.launch, process)
            self._start_elsewhere(job)
            return
        job.reply, now = reply, time.monotonic()
        if reply["retire"] or job.stopped_as or job.breach:  # Its outcome waits for its exit.
            self.processes.close_channel(process)
            if not job.stopped_as:
                job.returned_at, self._next_checks[job] = now, now + 1
        else:
            self._finish(job)
            self._idle.put(process, now)
        if process.reuse_key:
            self._queues.note_pace(process.reuse_key, reply["took"], now)
            self._serve_queue(process.reuse_key)
            if len(self._idle) > self._most_idle:
                self._dismiss_surplus(now)

    def _on_exit(self, process: Process, code: int, lost_because: str) -> None:
        if process.channel and process.channel.fileno() >= 0:
            self._on_reply(process)
        if lost_because and process.job:
            self.stop(process.job.launch.claim, OutcomeState.LOST, lost_because)
        process.exit_code = code
        if (job := process.job) is None:
            self._idle.discard(process)
            self.processes.release(process)
        elif process.died_idle and not job.stopped_as:
            self._start_elsewhere(job)
        else:
            self._next_checks[job] = time.monotonic()
            job.returned_at = job.returned_at or time.monotonic()

    def _start_elsewhere(self, job: Job) -> None:
        """Move a job to another process, because its own will not run it."""
        assert job.process
        self._limiter.release(job)
        self._time_outs.pop(job, None)
        self.processes.dismiss(job.process)
        job.process = None
        if job.stopped_as:
            self._finish(job, job.stopped_as)
        else:
            self._try(self._begin, job)

    def _finish_if_over(self, jobs: list[Job], now: float) -> None:
        table = ProcessTable()
        for job in jobs:
            try:
                if (wait := seconds_to_next_check(job, table, now)) is None:
                    self._finish(job)
                else:
                    self._next_checks[job] = now + wait
            except Exception as error:
                self._fail_alone(job, error)

    def _fail_alone(self, job: Job | None, error: Exception) -> None:
        """Fail only this job on an unexpected error, since the runner's end would kill all the others."""
        sys.excepthook(type(error), error, error.__traceback__)
        if job and job.launch.claim in self._jobs:
            process = job.process
            if process and process.pid:
                Termination(process.pid, job.mark, kill_at=0).advance(ProcessTable(), now=0)
            self._finish(job, Outcome(OutcomeState.FAILED, f"The runner met an unexpected {type(error).__name__}."))
            if process:
                self.processes.dismiss(process)

    def _finish(self, job: Job, outcome: Outcome | None = None) -> None:
        if process := job.process:
            self.processes.drain(process)
            job.transcript.flush()
            process.job = None
        outcome = outcome or outcome_of(job)
        outcome.peak_memory = peak_memory_of(job)
        job.transcript.mask(outcome, job.launch.is_shell)
        outcome.reason, outcome.ended = outcome.reason and tidy(outcome.reason), time.time()
        if job.guard:  # It is still held only if the engine could not start, or the runner met a fault.
            job.guard.release(remove=process is not None)
        if job.launch.scratch:
            _remove(job.launch.scratch)
        job.spool.write(outcome)
        job.spool.close()
        self._unsynced.append((time.monotonic(), job.spool))
        self._new_outcomes += 1
        self._limiter.release(job)
        self._time_outs.pop(job, None)
        self._next_checks.pop(job, None)
        del self._jobs[job.launch.claim]
        if process and process.exit_code is not None:
            self.processes.release(process)

    def _sync(self, ended_before: float) -> None:
        """Write outcomes through to the disk. One that it has no room for is kept, and tried again."""
        ended, self._unsynced = self._unsynced, []
        for at, spool in ended:
            if at <= ended_before and spool.flush():
                spool.sync()
            else:
                self._unsynced.append((at, spool))

    def _dismiss_surplus(self, now: float) -> None:
        for process in self._idle.take_surplus(self._most_idle, now):
            self.processes.dismiss(process)
        self.processes.fork_servers.retire_surplus(self._most_idle + 1 if self._most_idle else 0, now)


def _import_what_ending_needs() -> None:
    """Import these before an upgrade can remove them. An idle runner does without, to stay small."""
    import shutil  # noqa: F401

    import psutil  # noqa: F401


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
