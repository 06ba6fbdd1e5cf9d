"""The most memory that a step's largest process held, from the kernel's own count, so that nothing is sampled."""

import os
import resource
import sys

_UNIT = 1 if sys.platform == "darwin" else 1024
_COUNTING_ERROR = 1_000_000


def peak_of(usage: "resource.struct_rusage") -> int:
    return usage.ru_maxrss * _UNIT


class CommandPeaks:
    """On Linux a command's peak starts at that of the runner, so one that is no higher says nothing of the command."""

    def __init__(self) -> None:
        self._floor = 0

    def of(self, usage: "resource.struct_rusage") -> "int | None":
        if peak_of(usage) > self._floor and sys.platform == "linux":
            try:
                with open("/proc/self/status", "rb") as status:  # noqa: PTH123
                    self._floor = int(status.read().partition(b"VmHWM:")[2].split()[0]) * 1024 + _COUNTING_ERROR
            except (OSError, IndexError):
                return None
        return peak_of(usage) if peak_of(usage) > self._floor else None


class AttemptPeaks:
    """Gives each attempt in a warm Python process a peak of its own."""

    def __init__(self) -> None:
        self._at_start = 0
        self._is_from_earlier = False  # The count still holds an earlier attempt's peak.

    def take(self) -> "int | None":
        """Return the peak since the last call, if it is known."""
        peak = own_peak()
        if peak <= self._at_start:
            return None if self._is_from_earlier else peak
        try:
            descriptor = os.open("/proc/self/clear_refs", os.O_WRONLY)
            try:
                os.write(descriptor, b"5")  # Sets the peak back to the present size.
            finally:
                os.close(descriptor)
        except OSError:
            self._is_from_earlier = True
        self._at_start = own_peak()
        return peak


def own_peak() -> int:
    return peak_of(resource.getrusage(resource.RUSAGE_SELF))


def own_size() -> int:
    """Return this process's present size. Without /proc its peak stands in, which is never less."""
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        return own_peak()
    pages = int(os.read(descriptor, 200).split()[1])
    os.close(descriptor)
    return pages * resource.getpagesize()
