"""Gives health checks, reading, writing and token workers their own threads, so that no kind waits for another."""

from enum import Enum, auto
from typing import Any

from waitress.utilities import Error

from schedapp.cli.server.request_pool import RequestPool
from schedapp.cli.server.waiting_room import WaitingRoom
from schedapp.models import sql
from schedapp.services.worker.remote.protocol import call_in
from schedapp.web.middleware.health import HEALTH_PATH
from schedapp.web.middleware.path_prefix import without_prefix


class _Kind(Enum):
    HEALTH = auto()
    READ = auto()
    WRITE = auto()
    WORKER = auto()
    NEWS = auto()  # A worker's request that is held first.


_THREADS = {_Kind.HEALTH: 1, _Kind.READ: 8, _Kind.WRITE: 4, _Kind.WORKER: 3}
_SQLITE_TURN_SECONDS = 0.02
# Requests that wait must never take every connection, or a health check would not be accepted.
_MOST_WAITING = 300
_READING_POSTS = ("/api/v1/preview", "/api/v1/backfills/plan", "/api/v1/import/crontab")


class _Overloaded(Error):
    code = 503
    reason = "Service Unavailable"


def _kind_of(request: Any) -> _Kind:
    if request.error:  # Waitress has refused it. It may have no path, and its answer needs no database.
        return _Kind.HEALTH
    method, headers = request.command, request.headers
    path = without_prefix(request.path, proxy_removed_it="X_FORWARDED_PREFIX" in headers)
    if path == HEALTH_PATH:
        return _Kind.HEALTH
    if call := call_in(path):
        return _Kind.NEWS if call == "news" else _Kind.WORKER
    if path.startswith(("/login/oidc/", "/ping/")):  # Their GET requests store a session or a report.
        return _Kind.WRITE
    # Pages save with forms, plain or boosted. Whatever else htmx posts only redraws the editor.
    is_redraw = "HX_REQUEST" in headers and "HX_BOOSTED" not in headers
    is_reading = method in ("GET", "HEAD", "OPTIONS") or path in _READING_POSTS or is_redraw
    return _Kind.READ if is_reading else _Kind.WRITE


class RequestThreads:
    """Takes the place of waitress's one pool of threads."""

    def __init__(self) -> None:
        turn_seconds = 0 if sql.is_postgres() else _SQLITE_TURN_SECONDS
        self._pools = {kind: RequestPool(threads, turn_seconds) for kind, threads in _THREADS.items()}
        self._waiting_room = WaitingRoom(self._pools[_Kind.WORKER].add)

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        kind = _kind_of(request)
        if kind is _Kind.NEWS:
            self._waiting_room.add(channel)
            return
        if kind is not _Kind.HEALTH and len(self._pools[kind].waiting) >= _MOST_WAITING:
            kind, request.error = _Kind.HEALTH, _Overloaded("Too many requests are waiting. Try again soon.")
        self._pools[kind].add(channel)

    def shutdown(self) -> None:
        """Stop the threads, giving current requests a moment to finish."""
        self._waiting_room.close()
        for pool in self._pools.values():
            pool.close(seconds=1)
