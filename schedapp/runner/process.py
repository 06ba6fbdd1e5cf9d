"""A job's process group, and what it has printed for its current task."""

import json
import marshal
import os
import re
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any

from schedapp.runner.container import Container
from schedapp.runner.keeper import members_of
from schedapp.runner.masking import Masker
from schedapp.runner.task import Outcome, Output, Task, Unmasked
from schedapp.runner.values import MAX_OUTPUT_BYTES

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(eq=False, slots=True)
class JobProcess:
    popen: subprocess.Popen[bytes]
    channel: socket.socket | None = None  # Only a warm child has one.
    scratch: TemporaryDirectory[str] | None = None  # Files that last as long as it does.
    container: Container | None = None
    key: tuple[object, ...] | None = None  # What a warm child has been used for.
    task: Task | None = None
    deadline: float | None = None
    idle_since: float = 0
    stopped_as: Outcome | None = None
    breach: str = ""  # Why it was killed, if that was for passing a limit.
    kill_at: float | None = None
    has_exited: bool = False
    streams: dict[str, int] = field(default_factory=dict)  # Those still open.
    maskers: dict[str, Masker] = field(default_factory=dict)
    tails: dict[str, bytes] = field(default_factory=dict)
    _received: bytes = b""
    _sender: threading.Thread | None = None
    _is_unread: bool = False  # It died with a request still in its channel, or before one could be put there.

    def __post_init__(self) -> None:
        for name, pipe in (("stdout", self.popen.stdout), ("stderr", self.popen.stderr)):
            assert pipe
            self.streams[name] = pipe.fileno()
            os.set_blocking(pipe.fileno(), False)

    @property
    def removal(self) -> bytes:
        """For the keeper: the command that removes what it would leave behind."""
        if self.container:
            return json.dumps(self.container.removal).encode()
        return json.dumps(["/bin/rm", "-rf", self.scratch.name]).encode() if self.scratch else b""

    @property
    def died_idle(self) -> bool:
        """Whether it was a warm child that died before it read its task, which is then no fault of the task's."""
        if self._sender:
            self._sender.join(0.1)  # It ends as soon as it finds the channel closed.
        return self._is_unread and self.idle_since > 0

    def begin(self, task: Task, now: float) -> None:
        self.task, self.tails = task, {}
        self.deadline = None if task.timeout is None else now + task.timeout
        self.maskers = {name: Masker(task.secrets) for name in ("stdout", "stderr")} if task.secrets else {}

    def send(self, request: dict[str, Any]) -> None:
        assert self.channel
        body = marshal.dumps(request, 4)
        message = len(body).to_bytes(4, "big") + body
        try:
            sent = self.channel.send(message, socket.MSG_DONTWAIT)
        except OSError:  # It has died, which its exit will report.
            self._is_unread = True
            return
        if sent < len(message):
            self._sender = threading.Thread(target=self._send_rest, args=(message[sent:],), daemon=True)
            self._sender.start()

    def _send_rest(self, rest: bytes) -> None:
        assert self.channel
        try:
            self.channel.sendall(rest)
        except OSError:
            self._is_unread = True

    def receive(self) -> dict[str, Any] | None:
        """The child's reply, once all of it has come. Raises `EOFError` when no more can."""
        assert self.channel
        try:
            data = self.channel.recv(262_144, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except OSError as error:
            # Linux resets a socket whose other end is closed with data unread.
            self._is_unread |= isinstance(error, ConnectionResetError)
            data = b""
        if not data:
            raise EOFError
        self._received += data
        if len(self._received) < 4 + int.from_bytes(self._received[:4], "big"):
            return None
        reply: dict[str, Any] = marshal.loads(self._received[4:])
        self._received = b""
        return reply

    def read(self, stream: str, into: list[Output], times: int = 1) -> bool:
        """Take what the pipe holds. Returns whether it is still open."""
        for _ in range(times):
            try:
                data = os.read(self.streams[stream], 262_144)
            except BlockingIOError:
                break
            if not data:
                return False
            if self.maskers:
                self._extend_tail(f"unmasked {stream}", data)
                data = self.maskers[stream].feed(data)
            self.keep(stream, data, into)
        return True

    def keep(self, stream: str, data: bytes, into: list[Output]) -> None:
        if data and self.task:
            into.append(Output(self.task.id, stream, data))
            self._extend_tail(stream, data)

    def _extend_tail(self, name: str, data: bytes) -> None:
        """Keeps the last line that is not blank. Of one that is too long, just enough to show that."""
        tail = self.tails.get(name, b"")
        if len(tail) <= MAX_OUTPUT_BYTES or tail[-1:].isspace() or b"\n" in data:
            text = tail + data
            end = len(text.rstrip())
            start = max(text.rfind(b"\n", 0, end) + 1, end - MAX_OUTPUT_BYTES - 1)
            self.tails[name] = text[start:end] + (b"\n" if b"\n" in text[end:] else text[end:][:MAX_OUTPUT_BYTES])

    def mask(self, outcome: Outcome) -> None:
        """Hide the task's secrets in its outcome, keeping the true output apart for the steps that need it."""
        if not (self.task and (masker := self.maskers.get("stdout"))):
            return
        true = outcome.output
        if true and self.task.step.shell is not None:  # It was taken from the log, which is masked already.
            true = json.dumps(self.last_line("unmasked stdout"))
        outcome.reason = masker.text(outcome.reason)
        try:
            outcome.output, outcome.links = masker.json(outcome.output), masker.json(outcome.links)
            if true and outcome.output != (plain := json.dumps(json.loads(true))):
                held = [secret for secret in self.task.secrets if Masker([secret]).json(plain) != plain]
                outcome.unmasked = Unmasked(true, held)
        except RecursionError:
            outcome.state, outcome.reason = "failed", "Its output is nested too deeply to be searched for secrets."
            outcome.output = outcome.links = None

    def last_line(self, stream: str) -> str:
        """Nothing, if the line is too long to have been kept whole."""
        return "" if self.is_last_line_cut(stream) else self.tails.get(stream, b"").decode(errors="replace").strip()

    def is_last_line_cut(self, stream: str) -> bool:
        return len(self.tails.get(stream, b"").rstrip()) > MAX_OUTPUT_BYTES

    def signal(self, number: int) -> bool:
        """Returns whether anything of the job is left."""
        try:
            os.killpg(self.popen.pid, number)
            is_left = True
        except (ProcessLookupError, PermissionError):
            is_left = False
        # After a job that ended by itself and left nothing holding its pipes, the search is not worth its time.
        return self._signal_session(number) if is_left or self.stopped_as or self.streams else False

    def _signal_session(self, number: int) -> bool:
        """Reaches those that have left the group. Zombies do not count: in a container nothing may ever reap them."""
        import psutil

        is_left = False
        for pid in members_of({self.popen.pid}):
            with suppress(OSError, psutil.Error):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    os.kill(pid, 0 if os.getpgid(pid) == self.popen.pid else number)
                    is_left = True
        return is_left

    def close(self) -> None:
        for end in (self.popen.stdout, self.popen.stderr, self.channel, self.container):
            if end:
                end.close()
        if self.scratch:
            self.scratch.cleanup()


def tidy(reason: str) -> str:
    """One line that any database can store."""
    text = _COLOURS.sub("", reason[:4000]).encode(errors="replace").decode()
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:500]
