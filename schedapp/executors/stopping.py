"""Turns Ctrl-C and TERM into a flag that a loop looks at."""

import signal
from collections.abc import Callable


class StopSignal:
    def __init__(self, interrupt_wait: Callable[[], None]) -> None:
        self.is_set = False
        self._interrupt_wait = interrupt_wait
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._set)

    def _set(self, *_: object) -> None:
        self.is_set = True
        self._interrupt_wait()
