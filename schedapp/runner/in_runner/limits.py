"""Holds steps to their `resources` by watching their processes, which needs no privileges and no cgroups.

A step that is over its memory is killed. One that is over its share of CPU is paused until it is within it again.
psutil is imported only once a step has limits.
"""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass

from schedapp.runner.descendants import ProcessTable, send
from schedapp.runner.in_runner.job import Job

_CHECK_SECONDS = 0.04
_BURST_SECONDS = 0.1  # How much unused CPU time a step may save up.


@dataclass(slots=True)
class _CpuBudget:
    checked_at: float
    cpu_used: float
    credit: float = 0
    paused: tuple[int, ...] = ()


class Limiter:
    def __init__(self) -> None:
        self._check_at = 0.0
        self._budgets: dict[Job, _CpuBudget] = {}

    def limit(self, job: Job) -> None:
        # A warm process has used CPU time for earlier attempts.
        used = _cpu_seconds([job.process.pid]) if job.process and job.process.pid else 0
        self._budgets[job] = _CpuBudget(time.monotonic(), used)

    def release(self, job: Job) -> None:
        if budget := self._budgets.pop(job, None):
            send(budget.paused, signal.SIGCONT)

    def check_times(self) -> list[float]:
        return [self._check_at] if self._budgets else []

    def check(self, now: float) -> None:
        if not self._budgets or now < self._check_at:
            return
        self._check_at, table = now + _CHECK_SECONDS, ProcessTable()
        for job, budget in self._budgets.items():
            assert job.process
            pids = list(table.of_job(job.process.pid, job.mark))
            if job.launch.memory_limit:
                _check_memory(job, *job.launch.memory_limit, pids)
            if job.launch.cpu_limit:
                _check_cpu(budget, job.launch.cpu_limit, pids)


def _check_memory(job: Job, most: int, as_written: str, pids: list[int]) -> None:
    # Resident sizes are cheap to read but count shared pages in every process, so a breach is measured again.
    if _memory_bytes(pids, exact=False) > most and _memory_bytes(pids, exact=True) > most:
        job.breach = f"It was killed for using more than its memory limit of {as_written}."
        send(pids, signal.SIGKILL)


def _check_cpu(budget: _CpuBudget, cores: float, pids: list[int]) -> None:
    now, used = time.monotonic(), _cpu_seconds(pids)
    earned, spent = cores * (now - budget.checked_at), max(used - budget.cpu_used, 0)
    budget.credit = min(budget.credit + earned - spent, cores * _BURST_SECONDS)
    budget.checked_at, budget.cpu_used = now, used
    if budget.credit < 0:
        budget.paused = tuple(pids)
        send(budget.paused, signal.SIGSTOP)
    else:
        send(budget.paused, signal.SIGCONT)
        budget.paused = ()


def _memory_bytes(pids: list[int], exact: bool) -> int:
    import psutil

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
    """Return the CPU time of the processes and of their children that have ended."""
    import psutil

    total = 0.0
    for pid in pids:
        with suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
