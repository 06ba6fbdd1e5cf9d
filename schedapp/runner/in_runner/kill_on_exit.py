"""Has Linux kill a job's process groups if the runner dies, however it dies.

Closing one end of a pipe signals the owner of the other end. The runner holds both ends of a pipe whose owner is the
group and whose signal is KILL, so no process has to survive in order to do the killing.
"""

import fcntl
import os
import signal
import sys
from contextlib import suppress

_MOST_GROUPS = 4  # Each costs two descriptors.


class KillOnExit:
    def __init__(self) -> None:
        self._pipes: dict[int, tuple[int, int]] = {}

    def hold(self, groups: set[int]) -> None:
        """Make these groups, and no others, die with the runner."""
        for group in self._pipes.keys() - groups:
            ends = self._pipes.pop(group)
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETFL, 0)
            for end in ends:
                os.close(end)
        for group in sorted(groups - self._pipes.keys()):
            if sys.platform == "linux" and len(self._pipes) < _MOST_GROUPS:
                with suppress(OSError):  # The group has gone already.
                    self._pipes[group] = os.pipe()
                    for end in self._pipes[group]:
                        fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
