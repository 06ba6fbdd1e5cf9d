"""Gives jobs their processes, reads what those print, and disposes of them afterwards."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from schedapp.runner.descendants import send
from schedapp.runner.in_runner.events import Events
from schedapp.runner.in_runner.fork_servers import ForkServers, OnExit
from schedapp.runner.in_runner.job import Job
from schedapp.runner.in_runner.process import Process
from schedapp.runner.in_runner.spawning import ContainerGuard, discard_output, output_pipes, spawn_command
from schedapp.runner.task import Launch

_READS_TO_EMPTY_A_PIPE = 20  # It holds 1 MB at most. More would be the output of something left running.
_SECONDS_TO_EXIT = 30  # For a warm process that is no longer wanted.


class ProcessManager:
    def __init__(self, events: Events, on_reply: Callable[[Process], None], on_exit: OnExit) -> None:
        self.fork_servers = ForkServers(events, on_exit)
        self.dismissed: dict[Process, float] = {}  # Each with the time at which it is killed.
        self._events, self._on_reply, self._on_exit = events, on_reply, on_exit

    def start_command(self, job: Job) -> Process:
        with ExitStack() as closing, ExitStack() as on_failure:
            process, outputs = self._new_process(closing, on_failure)
            if job.launch.container:
                job.guard = ContainerGuard(job.launch, self._events)
                on_failure.callback(job.guard.release, remove=False)
            child = spawn_command(job.launch, outputs, job.mark)
            on_failure.pop_all()
        process.started_as(child.pid)
        self._events.watch_child(child, lambda code: self._on_exit(process, code, ""))
        return process

    def start_python(self, launch: Launch) -> Process:
        """Start a Python process, which then waits for a request."""
        with ExitStack() as closing, ExitStack() as on_failure:
            process, outputs = self._new_process(closing, on_failure)
            process.channel, theirs = socket.socketpair()
            self.fork_servers.fork(launch, process, closing.enter_context(theirs).fileno(), outputs)
            on_failure.pop_all()
        process.reuse_key = launch.reuse_key
        self._events.watch(process.channel.fileno(), partial(self._on_reply, process))
        return process

    def drain(self, process: Process) -> None:
        for stream in list(process.streams):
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

    def _new_process(self, closing: ExitStack, on_failure: ExitStack) -> tuple[Process, list[int]]:
        streams, outputs = output_pipes(closing)
        process = Process(streams)
        for stream, pipe in streams.items():
            self._events.watch(pipe, partial(self._read, process, stream))
            on_failure.callback(self._close_stream, process, stream)
        return process, outputs

    def _read(self, process: Process, stream: str, times: int = 1) -> None:
        if not process.read(stream, times):
            self._close_stream(process, stream)

    def _close_stream(self, process: Process, stream: str) -> None:
        self._events.forget(process.streams[stream])
        os.close(process.streams.pop(stream))

    def close_channel(self, process: Process) -> None:
        if process.channel and process.channel.fileno() >= 0:
            self._events.forget(process.channel.fileno())
            process.channel.close()
