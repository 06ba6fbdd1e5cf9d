"""Holds token workers' requests for news, without a thread each, and lets one through when there is news for it.

The route itself answers at once. So holding is only a delay, and whatever goes wrong here ends in letting go.
"""

import logging
import secrets
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from schedapp.engine.isolation import is_outage
from schedapp.engine.wakeups import WakeupListener, remove_dead_wakeup_pipes
from schedapp.models import Process
from schedapp.models.account import credential_digest
from schedapp.models.sql import connection
from schedapp.services.worker.remote.news import Listener, news_for
from schedapp.services.worker.remote.protocol import HOLD_SECONDS

log = logging.getLogger(__name__)

_PIPE_PREFIX = "worker-waiting-room-"  # It starts as a worker's does, so that it is woken with them.
_POLL_SECONDS = 0.5
_SECONDS_TO_CLAIM = 0.1  # Work that is still there after this is offered to another worker.
_REST_SECONDS = 0.005  # Between rounds, so that a burst of runs leaves time for pages.


class _Held(NamedTuple):
    channel: Any
    until: float


class WaitingRoom:
    """Its thread and its pipe exist from the first request on."""

    def __init__(self, let_through: Callable[[Any], None]) -> None:
        self._let_through = let_through
        self._arrivals: deque[Any] = deque()
        self._held: dict[Listener, _Held] = {}
        self._wakeups: WakeupListener | None = None
        self._starting, self._is_closed, self._check_at = threading.Lock(), False, 0.0

    def add(self, channel: Any) -> None:
        self._arrivals.append(channel)
        with self._starting:
            if not self._wakeups:
                remove_dead_wakeup_pipes(_PIPE_PREFIX)
                self._wakeups = WakeupListener(_PIPE_PREFIX + secrets.token_hex(4))
                threading.Thread(target=self._run, args=[self._wakeups], daemon=True).start()
        self._wakeups.notify()

    def close(self) -> None:
        self._is_closed = True
        if self._wakeups:
            self._wakeups.notify()

    def _run(self, wakeups: WakeupListener) -> None:
        readable = select.poll()  # Not `select.select`, which takes no descriptor above 1023.
        readable.register(wakeups, select.POLLIN)
        with closing(wakeups), closing(connection):
            while not self._is_closed:
                wakeups.clear()
                try:
                    has_told = self._round()
                except Exception as error:
                    log.error("News for workers cannot be read: %s", error, exc_info=not is_outage(error))
                    connection.close()
                    self._release(list(self._held))
                    has_told = False
                    time.sleep(_POLL_SECONDS)
                time.sleep(_REST_SECONDS)
                readable.poll(1000 * (_SECONDS_TO_CLAIM if has_told else _POLL_SECONDS))

    def _round(self) -> bool:
        """Return whether any worker had news."""
        while self._arrivals:
            channel, listener = self._arrivals.popleft(), None
            try:
                listener = _listener_of(channel.requests[0])
            finally:
                if listener:
                    self._held[listener] = _Held(channel, time.monotonic() + HOLD_SECONDS)
                else:
                    self._let_through(channel)
        if not self._held:
            return False
        self._release(told := list(news_for(list(self._held))))
        if (moment := time.monotonic()) >= self._check_at:
            self._check_at = moment + _POLL_SECONDS
            names = [listener.claimant.name for listener in self._held]
            stopped = set(Process.objects.filter(name__any=names, stopped=True).values_list("name", flat=True))
            over = [it for it, held in self._held.items() if held.until <= moment or it.claimant.name in stopped]
            self._release(over)
        return bool(told)

    def _release(self, listeners: list[Listener]) -> None:
        for listener in listeners:
            self._let_through(self._held.pop(listener).channel)


def _listener_of(request: Any) -> Listener | None:
    """Only a running worker's request is held. Revoking a token marks its processes as stopped."""
    query = dict(parse_qsl(request.query))
    digest = credential_digest(request.headers.get("AUTHORIZATION", "").removeprefix("Bearer "))
    running = Process.objects.filter(token_worker__digest=digest, stopped=False)
    return next((Listener.of(process, query) for process in running if process.name == query.get("name")), None)
