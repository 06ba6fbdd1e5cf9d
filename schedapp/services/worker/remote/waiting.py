"""A token worker's wake-ups: a thread that keeps a request for news open, and writes to a pipe when some comes."""

import logging
import os
import threading
import time
from contextlib import suppress

from schedapp.runner.task import Claim
from schedapp.services.worker.remote.connection import Connection
from schedapp.services.worker.remote.protocol import HOLD_SECONDS
from schedapp.services.worker.transport import Dismissed, Unreachable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_REST_SECONDS = 0.5  # For work that this worker is told of and cannot take, such as more of a backfill.


class NewsWaiter:
    def __init__(self, server: Connection, process_name: str) -> None:
        self.stops: dict[Claim, str] = {}
        self.dismissal: Dismissed | None = None
        self.is_draining = False
        self._server, self._name = server, process_name
        self._reader, self._writer = os.pipe()
        for end in (self._reader, self._writer):
            os.set_blocking(end, False)
        self._may_ask = threading.Event()
        self._fruitless = 0  # How many times in a row it has been told of work without claiming any.

    def start(self) -> None:
        threading.Thread(target=self._wait_for_ever, daemon=True).start()

    def fileno(self) -> int:
        return self._reader

    def notify(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._writer, b".")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._reader, 65_536)

    def note_claim(self, was_fruitful: bool) -> None:
        """Until the worker has claimed, the server would only tell it of the same work again."""
        if was_fruitful:
            self._fruitless = 0
        if self._fruitless < 2:
            self._may_ask.set()

    def _wait_for_ever(self) -> None:
        self._may_ask.wait()  # The server knows this process from its first exchange.
        while not self.dismissal:
            try:
                time.sleep(self._wait())
            except Dismissed as dismissal:
                self.dismissal = dismissal
                self.notify()
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, Unreachable))
                time.sleep(_RETRY_SECONDS)

    def _wait(self) -> float:
        """Return how long to leave before the next request."""
        stopping = ",".join(str(attempt_id) for attempt_id, _ in self.stops)
        query = {"name": self._name, "stopping": stopping, "draining": "yes" if self.is_draining else ""}
        news = self._server.call("GET", "news", query, held_for=HOLD_SECONDS).json()
        stops = {(attempt_id, token): stop for (attempt_id, token), stop in news["stops"]}
        if stops:
            self.stops = stops
        if news["has_work"]:
            self._fruitless += 1
            self._may_ask.clear()
            self.notify()
            self._may_ask.wait(_REST_SECONDS)
            return 0
        self._fruitless = 0
        if stops:
            self.notify()
        return float(news["again_in"])
