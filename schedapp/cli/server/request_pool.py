"""Threads for requests, which take turns: one thread answers quick requests in a row while the others sleep.

SQLite gives up Python's lock at every row. Threads that pass it back and forth then spend as long on that as on their
work, and those that write sleep on each other's transactions.
"""

import logging
import time
from collections import deque
from threading import Condition, Thread
from typing import Any

log = logging.getLogger(__name__)


class RequestPool:
    def __init__(self, threads: int, turn_seconds: float) -> None:
        """A request that has taken `turn_seconds` holds up no other."""
        self.waiting: deque[Any] = deque()
        self._turn_seconds, self._turn_ends_at = turn_seconds, 0.0
        self._changed, self._is_turn_timed, self._is_closed = Condition(), False, False
        self._threads = [Thread(target=self._serve, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def add(self, channel: Any) -> None:
        with self._changed:
            self.waiting.append(channel)
            self._wake_a_thread()

    def close(self, seconds: float) -> None:
        """Start no more requests, and give those under way this long to finish."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _serve(self) -> None:
        with self._changed:
            while not self._is_closed:
                left = self._turn_ends_at - time.monotonic()
                if self.waiting and left <= 0:
                    self._take_turn()
                elif self.waiting and not self._is_turn_timed:
                    self._is_turn_timed = True
                    self._changed.wait(left)
                    self._is_turn_timed = False
                else:
                    self._changed.wait()

    def _take_turn(self) -> None:
        channel = self.waiting.popleft()
        self._turn_ends_at = ends_at = time.monotonic() + self._turn_seconds
        self._wake_a_thread()
        self._changed.release()
        try:
            channel.service()
        except BaseException:  # Even an exit in a project's middleware must not cost a thread.
            log.exception("A request could not be answered.")
        self._changed.acquire()
        if self._turn_ends_at == ends_at:
            self._turn_ends_at = 0

    def _wake_a_thread(self) -> None:
        """It takes the next request, or else sleeps until the turn is over. One such sleeper is enough."""
        if self.waiting and not (self._is_turn_timed and time.monotonic() < self._turn_ends_at):
            self._changed.notify()
