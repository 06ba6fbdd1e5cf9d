"""A worker's side of a runner: its own, or one whose worker has gone."""

import fcntl
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Self

from schedapp.runner import bridged
from schedapp.runner.control import RunnerState, send_order
from schedapp.runner.descendants import KILL_AFTER_SECONDS, ProcessTable, Termination
from schedapp.runner.frames import frame
from schedapp.runner.marks import mark_for
from schedapp.runner.prepare import plain_python
from schedapp.runner.reasons import RUNNER_KILLED
from schedapp.runner.spool import Record, SpoolReader
from schedapp.runner.task import Claim, Cleanup, Launch, Outcome, OutcomeState

log = logging.getLogger(__name__)

_as_row = attrgetter(*Launch.__slots__)
_START = bridged("import schedapp.runner.in_runner.__main__")  # So that it is of the same release as this worker.


class RunnerClient:
    """Whoever holds the lock on a spool folder stores what is in it. The folder has its first worker's name."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.name = folder.name
        self.socket: socket.socket | None = None  # Only to a worker's own runner. It brings a byte for each outcome.
        self.state = send_order(str(folder))
        self._folder, self._lock, self.spool = str(folder), lock, SpoolReader(str(folder))
        self._terminations: dict[Claim, Termination] = {}
        self._process: subprocess.Popen[bytes] | None = None
        # The attempts with no outcome yet, and what each would leave behind.
        self.unfinished: dict[Claim, Cleanup | None] = {}
        self.has_filed_all_launches = False

    @classmethod
    def start(cls, folder: Path, slots: int) -> Self:
        draft = folder.with_name(f".{folder.name}")  # Hidden until it is locked, so that no worker adopts it.
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        draft.mkdir(mode=0o700, exist_ok=True)
        lock = _lock(draft)
        with suppress(FileExistsError):
            os.mkfifo(draft / "control", 0o600)
        (draft / "machine").write_text("\n".join(_machine_names()))
        control = os.open(draft / "control", os.O_RDWR | os.O_NONBLOCK)
        receiving = os.open(draft / "receiving", os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(receiving, fcntl.LOCK_SH)  # The runner holds this until it has read all that its worker sent.
        draft.rename(folder)
        client = cls(folder, lock)
        client.socket, theirs = socket.socketpair()
        passed = [theirs.fileno(), control, receiving]
        # It holds neither the terminal nor the server's settings, and starts outside the project's folders.
        with theirs, (folder / "errors").open("wb") as errors:
            client._process = subprocess.Popen(
                [sys.executable, *_START, str(folder), *map(str, [slots, *passed])],
                cwd="/",
                env={name: value for name, value in os.environ.items() if not name.startswith("SCHEDAPP_")},
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                pass_fds=passed,
                start_new_session=True,
            )
        os.close(control)
        os.close(receiving)
        client._send([plain_python()], start_at=None)
        return client

    @classmethod
    def orphans(cls, spools: Path, may_be_shared: bool) -> Iterator[Self]:
        """Take over each folder that no worker holds. If other machines may share the home, only this one's."""
        for folder in sorted(spools.glob("[!.]*")):
            with suppress(BlockingIOError, FileNotFoundError, NotADirectoryError):
                if not may_be_shared or _machine_names() & set((folder / "machine").read_text().split()):
                    orphan = cls(folder, _lock(folder))
                    orphan.list_attempts()
                    yield orphan

    def list_attempts(self) -> None:
        """Find an orphan's attempts. There may be more until its runner has noticed that its worker has gone."""
        self.has_filed_all_launches = not _is_locked(Path(self._folder, "receiving"))
        self.check()
        self.unfinished = dict.fromkeys(self.spool.segments())

    def launch(self, launches: list[Launch], start_at: float) -> None:
        """Have the runner start these at `start_at`, by the monotonic clock."""
        self.unfinished.update((launch.claim, None) for launch in launches)
        self._send(launches, start_at)

    def stop(self, claim: Claim, state: OutcomeState, reason: str) -> None:
        """Ask for an attempt to be stopped. The order can overtake the launch, so repeat it until the outcome comes."""
        send_order(self._folder, stop=claim, state=state, reason=reason)

    def set_deadline(self, deadline: float | None) -> None:
        """Have the runner end all its jobs at this time by `deadline_clock`, unless it gets a later one first."""
        send_order(self._folder, deadline=deadline)

    def ensure_deadline(self, deadline: float) -> None:
        """As `set_deadline`, but only if the runner has none."""
        send_order(self._folder, first_deadline=deadline)

    def check(self) -> None:
        """Find out whether the runner is still there."""
        if self.state == RunnerState.ALIVE:
            self.state = send_order(self._folder)

    def read(self) -> list[tuple[Claim, Record]]:
        """Return what is new in the spool. If the runner is gone, each of its unfinished attempts ends as lost."""
        records = self.spool.read()
        for claim, record in records:
            if isinstance(record, Cleanup):
                self.unfinished[claim] = record
            elif isinstance(record, Outcome):
                self.unfinished.pop(claim, None)
        if self.state != RunnerState.ALIVE and not self.spool.has_more:
            for claim in [claim for claim in self.unfinished if self._kill_survivors(claim)]:
                records.append((claim, Outcome(OutcomeState.LOST, RUNNER_KILLED, ended=time.time())))
                del self.unfinished[claim]
        return records

    def remove(self) -> None:
        """Delete the spool folder once its attempts are all stored. The runner, if it is still there, exits."""
        with suppress(OSError):
            if (errors := Path(self._folder, "errors").read_text(errors="replace")) or self.state == RunnerState.KILLED:
                log.error("The runner of %s %s", self.name, f"met a fault: {errors}" if errors else "was killed.")
        shutil.rmtree(self._folder, ignore_errors=True)
        self.close()
        if self._process:
            with suppress(subprocess.TimeoutExpired):  # A warm process may take its time to exit.
                self._process.wait(1)

    def close(self) -> None:
        """Let go of the runner. Its jobs carry on, and their records wait for the next worker."""
        if self.socket:
            self.socket.close()
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1

    def _kill_survivors(self, claim: Claim) -> bool:
        """Kill what a dead runner's job has left. Returns whether it is all gone, so that a retry may start."""
        termination = self._terminations.setdefault(claim, Termination(0, mark_for(claim), kill_at=0))
        if termination.advance(ProcessTable(), now=0):
            return False
        cleanup = self.unfinished[claim]
        if cleanup and cleanup.removal:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(cleanup.removal, capture_output=True, timeout=KILL_AFTER_SECONDS, start_new_session=True)
        if cleanup and cleanup.scratch:
            shutil.rmtree(cleanup.scratch, ignore_errors=True)
        return True

    def _send(self, launches: list[Launch], start_at: float | None) -> None:
        assert self.socket
        with suppress(ConnectionError):  # It has died, which `check` will find.
            self.socket.sendall(frame((start_at, list(map(_as_row, launches)))))


def _machine_names() -> set[str]:
    """Return the host's name, which survives a reboot, and the boot id, which survives replacing a container."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return {socket.gethostname(), *(boot_id.read_text().split() if boot_id.exists() else ())}


def _lock(folder: Path) -> int:
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(lock), folder.stat()):  # Its worker has just replaced it.
            raise BlockingIOError
    except OSError:
        os.close(lock)
        raise
    return lock


def _is_locked(path: Path) -> bool:
    try:
        with suppress(FileNotFoundError), path.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
