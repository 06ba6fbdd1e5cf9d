"""Holds steps to their `resources` by watching their processes, which needs no privileges and no cgroups.

A step that is over its memory is killed. One that is over its share of CPU is paused until it is within it again.
"""

import os
import signal
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import psutil

from schedapp.runner.keeper import members_of
from schedapp.runner.process import JobProcess
from schedapp.spec.placement import ResourcesSpec

_CHECK_SECONDS = 0.04
_BURST_SECONDS = 0.1  # How much unused CPU time a step may save up.


@dataclass(slots=True)
class _Account:
    resources: ResourcesSpec
    checked_at: float
    cpu_used: float
    credit: float = 0
    paused: tuple[int, ...] = ()


class Limiter:
    """It has a thread while it has steps to watch, so that limits hold while the worker waits for its database."""

    def __init__(self) -> None:
        self._accounts: dict[JobProcess, _Account] = {}
        self._lock = threading.Lock()
        self._is_watching = False

    def limit(self, process: JobProcess, resources: ResourcesSpec) -> None:
        with self._lock:
            # A warm child has used CPU time for earlier attempts.
            self._accounts[process] = _Account(resources, time.monotonic(), _cpu_seconds([process.popen.pid]))
            if not self._is_watching:
                threading.Thread(target=self._watch, daemon=True).start()
                self._is_watching = True

    def release(self, process: JobProcess) -> None:
        with self._lock:
            if account := self._accounts.pop(process, None):
                _signal(account.paused, signal.SIGCONT)

    def _watch(self) -> None:
        while True:
            time.sleep(_CHECK_SECONDS)
            with self._lock:
                if not self._accounts:
                    self._is_watching = False
                    return
                by_session = defaultdict(list)
                for pid, session in members_of({process.popen.pid for process in self._accounts}).items():
                    by_session[session].append(pid)
                for process, account in self._accounts.items():
                    _check_memory(process, account.resources, by_session[process.popen.pid])
                    _check_cpu(account, by_session[process.popen.pid])


def _check_memory(process: JobProcess, resources: ResourcesSpec, pids: list[int]) -> None:
    most = resources.memory_bytes
    # Resident sizes are cheap to read but count shared pages in every process, so a breach is measured again.
    if most and _memory_bytes(pids, exact=False) > most and _memory_bytes(pids, exact=True) > most:
        process.breach = f"It was killed for using more than its memory limit of {resources.memory}."
        _signal((-process.popen.pid, *pids), signal.SIGKILL)


def _check_cpu(account: _Account, pids: list[int]) -> None:
    if not (cores := account.resources.cpu):
        return
    now, used = time.monotonic(), _cpu_seconds(pids)
    earned, spent = cores * (now - account.checked_at), max(used - account.cpu_used, 0)
    account.credit = min(account.credit + earned - spent, cores * _BURST_SECONDS)
    account.checked_at, account.cpu_used = now, used
    if account.credit < 0:
        account.paused = tuple(pids)
        _signal(account.paused, signal.SIGSTOP)
    else:
        _signal(account.paused, signal.SIGCONT)
        account.paused = ()


def _memory_bytes(pids: list[int], exact: bool) -> int:
    total = 0
    for pid in pids:
        with suppress(psutil.Error):
            size = psutil.Process(pid).memory_info().rss
            if exact:
                with suppress(psutil.AccessDenied):
                    shares = psutil.Process(pid).memory_full_info()
                    size = getattr(shares, "pss", shares.uss)
            total += size
    return total


def _cpu_seconds(pids: list[int]) -> float:
    """Including that of children which have ended."""
    total = 0.0
    for pid in pids:
        with suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def _signal(pids: tuple[int, ...], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)
