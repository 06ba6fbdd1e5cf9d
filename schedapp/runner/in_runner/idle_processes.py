"""Warm processes between attempts."""

from schedapp.runner.in_runner.process import Process

_KEPT_SECONDS = 600
_DUPLICATE_KEPT_SECONDS = 10


class IdleProcesses:
    def __init__(self) -> None:
        self._processes: list[Process] = []  # The longest idle first.

    def __len__(self) -> int:
        return len(self._processes)

    def put(self, process: Process, now: float) -> None:
        process.idle_since, process.has_worked = now, True
        self._processes.append(process)

    def take(self, key: tuple[object, ...] | None) -> Process | None:
        for index in range(len(self._processes) - 1, -1, -1):
            if self._processes[index].reuse_key == key:
                return self._processes.pop(index)
        return None

    def has(self, key: tuple[object, ...]) -> bool:
        return any(process.reuse_key == key for process in self._processes)

    def discard(self, process: Process) -> None:
        if process in self._processes:
            self._processes.remove(process)

    def take_surplus(self, most: int, now: float) -> list[Process]:
        """Remove and return the processes past the cap or idle too long. One of each kind outlasts its duplicates."""
        surplus, kept = list[Process](), list[Process]()
        for process in reversed(self._processes):
            is_duplicate = any(other.reuse_key == process.reuse_key for other in kept)
            too_old = now - process.idle_since > (_DUPLICATE_KEPT_SECONDS if is_duplicate else _KEPT_SECONDS)
            (surplus if too_old or len(kept) >= most else kept).append(process)
        self._processes = kept[::-1]
        return surplus
