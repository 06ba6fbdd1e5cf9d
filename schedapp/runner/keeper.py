"""Makes sure that no job outlives its worker, even one that is killed outright.

Run as a script, this reads process groups from its standard input (a negative one is forgotten), and kills them all
when that closes.
"""

import os
import sys

_SIGKILL = 9  # Importing the signal module would double this process's memory.


class Keeper:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._start()

    def keep(self, group: int) -> None:
        self._groups.add(group)
        self._tell(group)

    def forget(self, group: int) -> None:
        self._groups.discard(group)
        self._tell(-group)

    def close(self) -> None:
        self._process.communicate()

    def _start(self) -> None:
        import subprocess

        command = [sys.executable, "-I", "-S", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env={}, start_new_session=True)
        for group in self._groups:
            self._tell(group)

    def _tell(self, number: int) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(b"%d\n" % number)
        except BrokenPipeError:
            self.close()
            self._start()


def _watch() -> None:
    groups = set()
    for number in map(int, sys.stdin.buffer):
        if number > 0:
            groups.add(number)
        else:
            groups.discard(-number)
    for group in groups:
        try:
            os.killpg(group, _SIGKILL)
        except OSError:
            continue


if __name__ == "__main__":
    _watch()
