"""Warm processes between attempts."""

from schedapp.runner.in_runner.process import Process

_KEPT_SECONDS = 600
_DUPLICATE_KEPT_SECONDS = 10


class IdleProcesses:
    def __init__(self) -> None:
        self._since: dict[Process, float] = {}  # The longest idle first.

    def __len__(self) -> int:
        return len(self._since)

    def put(self, process: Process, now: float) -> None:
        self._since[process], process.has_worked = now, True

    def find(self, key: tuple[object, ...] | None) -> Process | None:
        return next((process for process in reversed(self._since) if process.reuse_key == key), None)

    def discard(self, process: Process) -> None:
        self._since.pop(process, None)

    def take_surplus(self, most: int, now: float) -> list[Process]:
        """Remove and return the processes past the cap or idle too long. One of each kind outlasts its duplicates."""
        surplus, kept_keys = [], list[object]()
        for process, since in list(reversed(self._since.items())):
            is_too_old = now - since > (_DUPLICATE_KEPT_SECONDS if process.reuse_key in kept_keys else _KEPT_SECONDS)
            if is_too_old or len(kept_keys) >= most:
                del self._since[process]
                surplus.append(process)
            else:
                kept_keys.append(process.reuse_key)
        return surplus
