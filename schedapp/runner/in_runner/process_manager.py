"""Gives jobs their processes, reads what those print, and disposes of them afterwards."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from resource import struct_rusage

from schedapp.runner.descendants import send
from schedapp.runner.in_runner.events import Events
from schedapp.runner.in_runner.fork_servers import ForkServers, OnExit
from schedapp.runner.in_runner.job import Job
from schedapp.runner.in_runner.process import Process
from schedapp.runner.in_runner.spawning import ContainerGuard, discard_output, spawn_command
from schedapp.runner.peak_memory import CommandPeaks
from schedapp.runner.task import Launch

_READS_TO_EMPTY_A_PIPE = 20  # It holds 1 MB at most. More would be the output of something left running.
_SECONDS_TO_EXIT = 30  # For a warm process that is no longer wanted.


class ProcessManager:
    def __init__(self, events: Events, on_reply: Callable[[Process], None], on_exit: OnExit) -> None:
        self.fork_servers = ForkServers(events, on_exit)
        self.dismissed: dict[Process, float] = {}  # Each with the time at which it is killed.
        self._events, self._on_reply, self._on_exit = events, on_reply, on_exit
        self._peaks = CommandPeaks()

    def start_command(self, job: Job) -> Process:
        with self._new_process() as (process, outputs):
            if job.launch.container:
                job.guard = ContainerGuard(job.launch, self._events)
            child = spawn_command(job.launch, outputs, job.mark)
        process.started_as(child.pid)
        self._events.watch_child(child, partial(self._on_command_exit, process))
        return process

    def _on_command_exit(self, process: Process, code: int, usage: struct_rusage) -> None:
        process.peak_memory = self._peaks.of(usage)
        self._on_exit(process, code, "")

    def start_python(self, launch: Launch) -> Process:
        """Start a Python process, which then waits for a request."""
        with self._new_process() as (process, outputs):
            process.channel, theirs = socket.socketpair()
            with theirs:
                self.fork_servers.fork(launch, process, theirs.fileno(), outputs)
        process.reuse_key = launch.reuse_key
        self._events.watch(process.channel.fileno(), partial(self._on_reply, process))
        return process

    def drain(self, process: Process) -> None:
        pipes = select.poll()  # They are usually empty, which a read takes longer to find.
        for pipe in process.streams.values():
            pipes.register(pipe, select.POLLIN)
        for stream in list(process.streams) if pipes.poll(0) else ():
            self._read(process, stream, _READS_TO_EMPTY_A_PIPE)

    def dismiss(self, process: Process) -> None:
        """Let a Python process that has no job exit as Python does."""
        process.job = None
        self.close_channel(process)
        if process.exit_code is None:
            self.dismissed[process] = time.monotonic() + _SECONDS_TO_EXIT
        else:
            self.release(process)

    def kill_overdue(self, now: float) -> None:
        send([-process.pid for process, at in self.dismissed.items() if process.pid and at <= now], signal.SIGKILL)

    def release(self, process: Process) -> None:
        """Close the pipes of a process that has exited. Whatever it left running carries on."""
        process.job = None
        process.kill_on_exit.hold(set())
        self.dismissed.pop(process, None)
        self.close_channel(process)
        self.drain(process)
        for stream, pipe in list(process.streams.items()):
            discard_output(pipe, self._events)
            self._close_stream(process, stream)

    @contextmanager
    def _new_process(self) -> Iterator[tuple[Process, list[int]]]:
        """Yield a process to start, and its ends of the pipes. If it never starts, ours are closed on reading EOF."""
        process, outputs = Process(), []
        try:
            for stream in ("stdout", "stderr"):
                process.streams[stream], end = os.pipe()
                outputs.append(end)
                os.set_blocking(process.streams[stream], False)
                self._events.watch(process.streams[stream], partial(self._read, process, stream))
            yield process, outputs
        finally:
            for end in outputs:
                os.close(end)

    def _read(self, process: Process, stream: str, times: int = 1) -> None:
        with suppress(BlockingIOError):
            for _ in range(times):
                if not (data := os.read(process.streams[stream], 65_536)):
                    self._close_stream(process, stream)
                    return
                if process.job:
                    process.job.transcript.add(stream, data)

    def _close_stream(self, process: Process, stream: str) -> None:
        self._events.forget(process.streams[stream])
        os.close(process.streams.pop(stream))

    def close_channel(self, process: Process) -> None:
        if process.channel and process.channel.fileno() >= 0:
            self._events.forget(process.channel.fileno())
            process.channel.close()
