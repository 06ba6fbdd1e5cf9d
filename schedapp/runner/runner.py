"""Runs many tasks at once from one thread, without ever blocking on any of them."""

import selectors
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from schedapp.runner.container import Container
from schedapp.runner.keeper import Keeper
from schedapp.runner.launch import CannotStart, Site, site_for, start_child
from schedapp.runner.line import STARTED_AT_ONCE, Key, Lines
from schedapp.runner.outcomes import outcome_of_process, outcome_of_reply
from schedapp.runner.pool import IdleChildren
from schedapp.runner.process import JobProcess, tidy
from schedapp.runner.requests import request_for, reuse_key
from schedapp.runner.shell import start_shell
from schedapp.runner.task import Outcome, Output, Task

if TYPE_CHECKING:
    from schedapp.runner.limits import Limiter

KILL_AFTER_SECONDS = 5.0
_READS_TO_EMPTY_A_PIPE = 6  # It holds 1 MB at most. More would be the output of something left running.
_GROUP_CHECK_SECONDS = 0.02


class Runner:
    """Call `poll`, then take what has gathered in `outputs` and `outcomes`."""

    def __init__(self, most_idle: int, kill_after: float = KILL_AFTER_SECONDS) -> None:
        self.outputs: list[Output] = []
        self.outcomes: dict[int, Outcome] = {}
        self._kill_after = kill_after
        self._busy: dict[int, JobProcess] = {}
        self._idle = IdleChildren(most_idle)
        self._lines = Lines()
        self._ending: set[JobProcess] = set()
        self._keeper = Keeper()
        self._selector = selectors.DefaultSelector()
        self._exits: deque[JobProcess] = deque()
        self._exit_heard, self._exit_told = socket.socketpair()
        self.watch(self._exit_heard.fileno(), self._on_exits)

    def watch(self, descriptor: int, on_readable: Callable[[], object]) -> None:
        """Have `poll` wake for something else as well."""
        self._selector.register(descriptor, selectors.EVENT_READ, on_readable)

    def start(self, task: Task) -> None:
        self._begin(task, self._launch, task)

    def fail(self, task_id: int, reason: str) -> None:
        """Report a task that could not be started."""
        self.outcomes[task_id] = Outcome("failed", tidy(reason), ended=time.monotonic(), never_started=True)

    def stop(self, task_id: int, state: str, reason: str) -> None:
        """End the task's whole process group: TERM, then KILL. Its outcome comes once the group is gone."""
        process = self._busy.get(task_id)
        if process and not process.stopped_as:
            process.stopped_as = Outcome(state, reason)
            self._lift_limits(process)
            self._end(process)
        elif self._lines.leave(task_id):
            self.outcomes[task_id] = Outcome(state, reason, ended=time.monotonic())

    def poll(self, timeout: float) -> None:
        deadlines = [p.deadline for p in self._busy.values() if p.deadline is not None and not p.stopped_as]
        if deadlines:
            timeout = min(timeout, min(deadlines) - time.monotonic())
        if grow_at := self._lines.next_growth():
            timeout = min(timeout, grow_at - time.monotonic())
        if self._ending:
            timeout = min(timeout, _GROUP_CHECK_SECONDS)
        registered = self._selector.get_map()
        for key, _ in self._selector.select(timeout):
            if registered.get(key.fd) is key:  # An earlier handler may have closed it.
                key.data()
        now = time.monotonic()
        for process in list(self._busy.values()) if deadlines else ():
            if process.task and process.deadline is not None and process.deadline <= now:
                self.stop(process.task.id, "timed_out", process.task.timeout_reason)
        for kind in self._lines.out_of_patience(now) if grow_at else ():
            for _ in range(1 + self._busy_with(kind) // 4):
                self._serve_line(kind)
        for process in list(self._ending):
            self._see_out(process, now)

    def tidy_up(self, keep_spare: bool) -> None:
        """For quiet moments: let go of idle children, and have one ready so that a first run need not wait."""
        for child in self._idle.take_surplus(time.monotonic()):
            self._end(child)
        if keep_spare and not self._idle.has(None):
            with suppress(CannotStart, OSError):
                self._idle.put(self._new_child(None, Site("/", {})), time.monotonic())

    def close(self) -> None:
        """Kills whatever is left."""
        self._keeper.close()
        self._selector.close()
        self._exit_heard.close()
        self._exit_told.close()

    def _begin(self, task: Task, launch: Callable[..., JobProcess | None], *arguments: object) -> None:
        try:
            process = launch(*arguments)
        except CannotStart as error:
            self.fail(task.id, str(error))
        except (OSError, ValueError, RuntimeError) as error:
            self.fail(task.id, f"Could not start it: {error}")
        else:
            if process:
                process.begin(task, time.monotonic())
                self._busy[task.id] = process
                if task.step.resources and not process.container:
                    self._limiter.limit(process, task.step.resources)

    @cached_property
    def _limiter(self) -> "Limiter":
        from schedapp.runner.limits import Limiter

        return Limiter()

    def _lift_limits(self, process: JobProcess) -> None:
        if process.task and process.task.step.resources:
            self._limiter.release(process)

    def _launch(self, task: Task) -> JobProcess | None:
        """Nothing, if it has joined a line for a child."""
        if task.step.image:
            container = Container(task)
            try:
                return self._adopt(JobProcess(container.start(), container=container))
            except BaseException:
                container.close()
                raise
        if task.step.mounts:
            raise CannotStart("It has mounts but no image to mount them in.")
        site = site_for(task)
        if task.step.shell is not None:
            popen, scratch = start_shell(task, site)
            return self._adopt(JobProcess(popen, scratch=scratch))
        key = reuse_key(task, site)
        if key in self._lines or (not self._idle.has(key) and self._busy_with(key) >= STARTED_AT_ONCE):
            self._lines.join(key, task, site, time.monotonic())
            return None
        return self._hand_over(task, site, key)

    def _hand_over(self, task: Task, site: Site, key: Key) -> JobProcess:
        request, step = request_for(task, site), task.step
        is_plain = not (site.env_vars or step.interpreter or step.user or step.resources)
        child = self._idle.take(key) or (is_plain and self._idle.take(None)) or self._new_child(step.interpreter, site)
        child.key = key
        child.send(request)
        return child

    def _serve_line(self, key: Key | None) -> None:
        if key and (first := self._lines.take(key)):
            self._begin(first[0], self._hand_over, *first, key)

    def _busy_with(self, key: Key) -> int:
        return sum(process.key == key for process in self._busy.values())

    def _new_child(self, interpreter: str | None, site: Site) -> JobProcess:
        ours, theirs = socket.socketpair()
        with theirs:
            child = self._adopt(JobProcess(start_child(interpreter, site, theirs.fileno()), ours))
        self.watch(ours.fileno(), partial(self._on_reply, child))
        return child

    def _adopt(self, process: JobProcess) -> JobProcess:
        self._keeper.keep(process.popen.pid, process.removal)
        for stream, descriptor in process.streams.items():
            self.watch(descriptor, partial(self._on_output, process, stream))
        threading.Thread(target=self._wait_for_exit, args=(process,), daemon=True).start()
        return process

    def _wait_for_exit(self, process: JobProcess) -> None:
        if (process.popen.wait() < 0 or process.stopped_as) and process.container:
            process.container.remove()
        self._exits.append(process)
        with suppress(OSError):
            self._exit_told.send(b".")

    def _on_output(self, process: JobProcess, stream: str, times: int = 1) -> None:
        if not process.read(stream, self.outputs, times):
            self._selector.unregister(process.streams.pop(stream))

    def _on_reply(self, child: JobProcess) -> None:
        assert child.channel
        try:
            reply = child.receive()
        except EOFError:
            self._selector.unregister(child.channel.fileno())
            return
        task = child.task
        if reply is not None and child.stopped_as:
            with suppress(OSError):
                child.channel.shutdown(socket.SHUT_WR)  # It has handled TERM, and exits once no request can come.
        if reply is None or task is None or child.stopped_as:
            return
        if reply.get("stale"):  # Its code has changed on disk since it was imported.
            self._start_elsewhere(child, task)
            return
        self._drain(child)
        self._report(child, outcome_of_reply(task, reply))
        if reply["retire"] or child.breach:
            self._end(child)
        else:
            self._idle.put(child, time.monotonic())
        self._lines.note_pace(child.key, reply["took"], time.monotonic())
        self._serve_line(child.key)
        if self._idle.is_crowded():
            self.tidy_up(keep_spare=False)

    def _start_elsewhere(self, child: JobProcess, task: Task) -> None:
        self._lift_limits(child)
        child.task = None
        del self._busy[task.id]
        self._end(child)
        self.start(task)

    def _on_exits(self) -> None:
        self._exit_heard.recv(4096)
        while self._exits:
            process = self._exits.popleft()
            if process.channel and process.channel.fileno() in self._selector.get_map():
                self._on_reply(process)
            process.has_exited = True
            self._idle.discard(process)
            if process.task and not process.stopped_as and process.died_idle:
                self._start_elsewhere(process, process.task)
            elif process.task and not process.stopped_as:
                self._drain(process)
                self._report(process, outcome_of_process(process, process.task))
            self._end(process)  # Whatever it left running in the background goes too.

    def _drain(self, process: JobProcess) -> None:
        for stream in list(process.streams):
            self._on_output(process, stream, _READS_TO_EMPTY_A_PIPE)
        for stream, masker in process.maskers.items():
            process.keep(stream, masker.flush(), self.outputs)

    def _report(self, process: JobProcess, outcome: Outcome) -> None:
        assert process.task
        self._lift_limits(process)
        process.mask(outcome)
        outcome.reason, outcome.ended = outcome.reason and tidy(outcome.reason), time.monotonic()
        self.outcomes[process.task.id] = outcome
        del self._busy[process.task.id]
        process.task = None

    def _end(self, process: JobProcess) -> None:
        if process.kill_at is None:
            process.kill_at = time.monotonic() + self._kill_after
            process.signal(signal.SIGTERM)
            if not process.container:  # Its engine would complain in the log if TERM had been enough.
                process.signal(signal.SIGCONT)
            self._ending.add(process)

    def _see_out(self, process: JobProcess, now: float) -> None:
        overdue = process.kill_at is not None and now >= process.kill_at
        is_left = process.signal(signal.SIGKILL if overdue else 0)
        if not process.has_exited or (is_left and not overdue):
            return
        if process.task and process.stopped_as:
            self._drain(process)
            self._report(process, process.stopped_as)
        for descriptor in [*process.streams.values(), *([process.channel.fileno()] if process.channel else [])]:
            with suppress(KeyError):
                self._selector.unregister(descriptor)
        process.close()
        self._ending.discard(process)
        self._keeper.forget(process.popen.pid)
