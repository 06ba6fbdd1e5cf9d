"""Finds and ends a job's processes. psutil is imported only once there is something to look at closely."""

from __future__ import annotations

import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from schedapp.runner.marks import mark_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil

KILL_AFTER_SECONDS = 5.0
_MOST_LISTINGS = 10
_MOST_NAMED = 5


class ProcessTable:
    """One snapshot of the machine's processes, for any number of jobs. Each part is read when it is first needed."""

    def in_session(self, session: int) -> list[int]:
        """Return a session's pids. A process group would miss some, as `timeout` and job control start their own."""
        return self._by_session.get(session, []) if session else []

    def of_job(self, session: int, mark: int | None) -> set[int]:
        """Return the pids in a job's session, and those with its mark that have left the session."""
        return {*self.in_session(session), *(self._by_mark.get(mark, ()) if mark else ())}

    def with_descendants(self, pids: Iterable[int]) -> set[int]:
        """Add the descendants, which finds a process that has lost its mark (as under `su`) while its parent lives."""
        found, waiting = set(), list(pids)
        while waiting:
            if (pid := waiting.pop()) not in found:
                found.add(pid)
                waiting += self._by_parent.get(pid, ())
        return found

    @cached_property
    def _by_session(self) -> dict[int | None, list[int]]:
        return _group_by(os.getsid)

    @cached_property
    def _by_mark(self) -> dict[int | None, list[int]]:
        return _group_by(mark_of)

    @cached_property
    def _by_parent(self) -> dict[int, list[int]]:
        import psutil

        children = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process.pid)
        return children


def _group_by(key: Callable[[int], int | None]) -> dict[int | None, list[int]]:
    groups, seen = defaultdict(list), set[int]()
    for _ in range(_MOST_LISTINGS):
        has_one_gone = False
        for pid in _pids() - seen:
            seen.add(pid)
            try:
                groups[key(pid)].append(pid)
            except OSError as error:
                has_one_gone |= not isinstance(error, PermissionError)
        if not has_one_gone:  # A process that has gone may have forked first, so that takes another listing.
            break
    return groups


def _pids() -> set[int]:
    if sys.platform == "linux":
        return {int(name) for name in os.listdir("/proc") if name.isdecimal()}
    import psutil

    return set(psutil.pids())


def _living(pids: Iterable[int]) -> list[tuple[psutil.Process, str]]:
    """Return each process and its status, but no zombies, which in a container may never be reaped."""
    found: list[tuple[psutil.Process, str]] = []
    for pid in sorted(pids):
        import psutil

        with suppress(psutil.Error):
            if (status := (process := psutil.Process(pid)).status()) != psutil.STATUS_ZOMBIE:
                found.append((process, status))
    return found


class Survivors:
    """Follows a job's processes from one snapshot to the next, until it is certain that all have ended."""

    def __init__(self) -> None:
        self.living: list[psutil.Process] = []
        self.is_busy = False  # Whether any of them is using or waiting for a processor or the disk.
        self._dead: set[int] = set()

    def any_among(self, pids: set[int]) -> bool:
        """Return whether any may still be running. One that has just died may have forked since it was listed."""
        was_all_dead, found = pids <= self._dead, _living(pids)
        self.living = [process for process, _ in found]
        self.is_busy = any(status in ("running", "disk-sleep") for _, status in found)
        self._dead = pids - {process.pid for process in self.living}
        return not was_all_dead


def describe(processes: list[psutil.Process]) -> str:
    """Name the processes by program, and not by command line, which may hold a password."""
    import psutil

    names = []
    for process in processes[:_MOST_NAMED]:
        with suppress(psutil.Error):
            names.append(f"{process.name()} (pid {process.pid})")
    return ", ".join(names) + (f" and {len(processes) - _MOST_NAMED} more" if len(processes) > _MOST_NAMED else "")


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


class Termination:
    """Sends TERM to a job's processes, and KILL to any that are left at `kill_at`.

    With a mark it reaches every descendant. Without one it spares daemons, which have left the session.
    """

    def __init__(self, session: int, mark: int | None, kill_at: float, resume: bool = True) -> None:
        self._session, self._mark, self._kill_at, self._resume = session, mark, kill_at, resume
        self.survivors, self._has_sent_term = Survivors(), False

    def advance(self, table: ProcessTable, now: float) -> bool:
        """Return whether any process may still be there. Call it until none is."""
        pids = table.of_job(self._session, self._mark) | {p.pid for p in self.survivors.living if p.is_running()}
        may_remain = self.survivors.any_among(table.with_descendants(pids) if self._mark else pids)
        left = [process.pid for process in self.survivors.living]
        group = [-self._session] if self._session and may_remain else []
        if now >= self._kill_at:
            send([*group, *left], signal.SIGKILL)
        elif left and not self._has_sent_term:  # Only once, so that what a handler starts to tidy up is left alone.
            self._has_sent_term = True
            # To the group as one, or a shell could start its next command before its own signal came.
            targets = [*group, *(pid for pid in left if _group_of(pid) != self._session)]
            for number in (signal.SIGTERM, signal.SIGCONT) if self._resume else (signal.SIGTERM,):
                send(targets, number)
        return may_remain


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def groups_of(pids: Iterable[int]) -> set[int]:
    return {group for pid in pids if (group := _group_of(pid))}
