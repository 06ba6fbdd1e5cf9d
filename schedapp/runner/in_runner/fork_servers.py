"""Gets clean Python processes from fork servers, one of which is kept for each way of starting Python."""

import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from schedapp.runner.descendants import send
from schedapp.runner.frames import take_frames
from schedapp.runner.in_runner.events import Events
from schedapp.runner.in_runner.process import Process
from schedapp.runner.in_runner.spawning import spawn
from schedapp.runner.task import Launch

_KEPT_SECONDS = 600

# Called with a process, its exit code and, if that code is only a guess, the reason to give instead.
OnExit = Callable[[Process, int, str], None]


class _ForkServer:
    def __init__(self, launch: Launch, outputs: list[int], events: Events, on_exit: OnExit) -> None:
        self.used_at, self.is_open = time.monotonic(), True
        self._events, self._on_exit = events, on_exit
        self._asked: deque[Process] = deque()
        self._children: dict[int, Process] = {}
        self._forked: WeakSet[Process] = WeakSet()
        self._received, self._has_forked = bytearray(), False
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._popen = spawn(launch, list(launch.command), theirs.fileno(), outputs, [])
        events.watch_child(self._popen, self._on_death)
        events.watch(self._socket.fileno(), self._read_reports)

    @property
    def is_awaited(self) -> bool:
        return self.is_open and bool(self._asked)

    def is_parent_of(self, process: Process) -> bool:
        return process in self._forked

    def fork(self, process: Process, descriptors: list[int]) -> None:
        self.used_at, process.has_worked = time.monotonic(), self._has_forked
        self._asked.append(process)
        self._forked.add(process)
        with suppress(ConnectionError):  # It has died, which its exit will report.
            socket.send_fds(self._socket, [b"."], descriptors)

    def kill_if_never_started(self) -> None:
        if self.is_open and not self._has_forked:
            self.is_open = False
            for process in self._asked:  # Any other job that waits for it starts afresh.
                process.has_worked = process.is_unread = True
            send([-self._popen.pid], signal.SIGKILL)

    def retire(self) -> None:
        """Let the server exit once its children have."""
        self.is_open = False
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def _read_reports(self) -> None:
        try:
            data = self._socket.recv(65_536, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._events.forget(self._socket.fileno())
        self._received += data
        for pid, code in take_frames(self._received):  # in_step/fork_server.py describes these reports.
            if pid < 0:
                self._on_exit(self._asked.popleft(), 1, f"Could not start a process for it: {os.strerror(-pid)}.")
            elif pid == 0:
                if process := self._children.get(code[0]):
                    process.peak_memory = code[1]
            elif code is None:
                self._has_forked, self._children[pid] = True, self._asked.popleft()
                self._children[pid].started_as(pid)
            elif pid in self._children:
                self._on_exit(self._children.pop(pid), code, "")

    def _on_death(self, code: int, _usage: object) -> None:
        self.is_open = False
        self._read_reports()
        self._events.forget(self._socket.fileno())
        self._socket.close()
        for process in self._asked:
            self._on_exit(process, code, "")
        for process in self._children.values():
            self._on_exit(process, -signal.SIGKILL, "It was ended because the Python process that started it died.")


class ForkServers:
    def __init__(self, events: Events, on_exit: OnExit) -> None:
        self._events, self._on_exit = events, on_exit
        self._servers: dict[tuple[object, ...], _ForkServer] = {}  # The longest unused first.
        self._plain: tuple[object, ...] | None = None  # The key of the server that `keep_ready` started.

    def fork(self, launch: Launch, process: Process, channel: int, outputs: list[int]) -> None:
        key = _key_of(launch)
        server = self._servers.pop(key, None)
        if server is None or not server.is_open:
            server = _ForkServer(launch, outputs, self._events, self._on_exit)
        self._servers[key] = server
        server.fork(process, [channel, *outputs])

    def keep_ready(self, launch: Launch) -> None:
        """Start the server that most steps use, so that none of them waits for it. It is kept however long unused."""
        self._plain = _key_of(launch)
        # Python remembers what kind of file its streams were at its start, and its children's are pipes.
        _, unread = os.pipe()
        self._servers[self._plain] = _ForkServer(launch, [unread, unread], self._events, self._on_exit)
        os.close(unread)

    def kill_if_never_started(self, launch: Launch) -> None:
        """Kill an interpreter that is still starting, because a job that waits for it has been stopped."""
        if server := self._servers.get(_key_of(launch)):
            server.kill_if_never_started()

    def retire(self, launch: Launch, process: Process) -> None:
        """Retire the server of a stale process, unless another stale one has had it replaced already."""
        if (server := self._servers.get(_key_of(launch))) and server.is_parent_of(process):
            self._servers.pop(_key_of(launch)).retire()

    def retire_surplus(self, most: int, now: float) -> None:
        for key, server in list(self._servers.items()):
            is_unwanted = len(self._servers) > most or now - server.used_at > _KEPT_SECONDS
            if is_unwanted and not server.is_awaited and (key != self._plain or not most):
                self._servers.pop(key).retire()


def _key_of(launch: Launch) -> tuple[object, ...]:
    return launch.command, launch.folder, launch.account, tuple(launch.environment.items())
