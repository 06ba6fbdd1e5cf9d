"""The process that runs a job, and the runner's ends of its pipes."""

from __future__ import annotations

import socket
import threading
from dataclasses import dataclass, field

from schedapp.runner.frames import Message, take_frames
from schedapp.runner.in_runner.kill_on_exit import KillOnExit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from schedapp.runner.in_runner.job import Job


@dataclass(eq=False, slots=True, weakref_slot=True)
class Process:
    """It leads a session and a process group, which have its pid as their id."""

    streams: dict[str, int] = field(default_factory=dict)  # The pipes that are still open, by stream.
    channel: socket.socket | None = None  # For a Python step's request and reply.
    pid: int = 0  # It is 0 until the fork server has reported it.
    exit_code: int | None = None
    peak_memory: int | None = None  # Set as it exits.
    job: Job | None = None
    reuse_key: tuple[object, ...] | None = None
    has_worked: bool = False  # It or its fork server has worked before, so an early death is no fault of the job's.
    is_unread: bool = False  # It died with a request still in its channel, or before one could be put there.
    kill_on_exit: KillOnExit = field(default_factory=KillOnExit)
    _received: bytearray = field(default_factory=bytearray)
    _sender: threading.Thread | None = None

    def started_as(self, pid: int) -> None:
        self.pid = pid
        self.kill_on_exit.hold({pid})

    @property
    def died_idle(self) -> bool:
        """Whether it died before it read its request, so that another process can be given that."""
        if self._sender:
            self._sender.join(0.1)  # It ends as soon as it finds the channel closed.
        return self.is_unread and self.has_worked

    def send(self, request: bytes) -> None:
        assert self.channel
        try:
            sent = self.channel.send(request, socket.MSG_DONTWAIT)
        except OSError:  # It has died, which its exit will report.
            self.is_unread = True
            return
        if sent < len(request):
            self._sender = threading.Thread(target=self._send_rest, args=(request[sent:],), daemon=True)
            self._sender.start()

    def _send_rest(self, rest: bytes) -> None:
        assert self.channel
        try:
            self.channel.sendall(rest)
        except OSError:
            self.is_unread = True

    def receive(self) -> Message | None:
        """Return the reply, once all of it has come. Raise `EOFError` when no more can."""
        assert self.channel
        while not (replies := take_frames(self._received)):
            try:
                data = self.channel.recv(65_536, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return None
            except OSError as error:
                # Linux resets a socket whose other end is closed with data unread.
                self.is_unread |= isinstance(error, ConnectionResetError)
                data = b""
            if not data:
                raise EOFError
            self._received += data
        return dict(replies[0])
