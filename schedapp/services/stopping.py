"""Turns Ctrl-C, TERM and HUP into flags that a loop looks at."""

import multiprocessing
import signal
import time
from collections.abc import Callable

# The terminal sends Ctrl-C to every process of `up`. They ignore that, and are sent these, so that each counts it once.
FIRST_CTRL_C, SECOND_CTRL_C = signal.SIGUSR1, signal.SIGUSR2
_ECHO_SECONDS = 0.1  # A launcher may pass on a Ctrl-C that the terminal has sent already.


class StopSignal:
    def __init__(self, interrupt_wait: Callable[[], object]) -> None:
        self.is_set = False
        self.ctrl_c_count = 0
        self._interrupt_wait, self._ctrl_c_at = interrupt_wait, -float("inf")
        for number in (FIRST_CTRL_C, SECOND_CTRL_C) if multiprocessing.parent_process() else (signal.SIGINT,):
            signal.signal(number, self._on_ctrl_c)
        signal.signal(signal.SIGTERM, self._set)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under `nohup`.
            signal.signal(signal.SIGHUP, self._set)

    def _on_ctrl_c(self, number: int, _: object) -> None:
        if number != signal.SIGINT or time.monotonic() - self._ctrl_c_at > _ECHO_SECONDS:
            self.ctrl_c_count, self._ctrl_c_at = self.ctrl_c_count + 1, time.monotonic()
        self._set()

    def _set(self, *_: object) -> None:
        self.is_set = True
        self._interrupt_wait()
