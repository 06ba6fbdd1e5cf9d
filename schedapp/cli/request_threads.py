"""Gives health checks, reading requests and writing requests their own threads, so that no kind waits for another."""

from typing import Any

from waitress.task import ThreadedTaskDispatcher
from waitress.utilities import Error

from schedapp.web.middleware.health import HEALTH_PATH

_THREADS = {"health": 1, "read": 8, "write": 4}
# Requests that wait must never take every connection, or a health check would not be accepted.
_MOST_WAITING = 300
CONNECTION_LIMIT = 800
_READING_POSTS = ("/api/v1/preview", "/api/v1/backfills/plan", "/api/v1/import/crontab")


class _Overloaded(Error):
    code = 503
    reason = "Service Unavailable"


def _kind_of(method: str, path: str, headers: dict[str, str]) -> str:
    if path == HEALTH_PATH:
        return "health"
    if path.startswith("/login/oidc/"):  # Its GET requests store a session.
        return "write"
    # Pages save with forms, plain or boosted. Whatever else htmx posts only redraws the editor.
    is_redraw = "HX_REQUEST" in headers and "HX_BOOSTED" not in headers
    is_reading = method in ("GET", "HEAD", "OPTIONS") or path in _READING_POSTS or is_redraw
    return "read" if is_reading else "write"


class RequestThreads:
    """Takes the place of waitress's one pool of threads."""

    def __init__(self) -> None:
        self._pools = {kind: ThreadedTaskDispatcher() for kind in _THREADS}
        for kind, pool in self._pools.items():
            pool.set_thread_count(_THREADS[kind])

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        # A request that waitress refuses may have no path, and its answer needs no database.
        kind = "health" if request.error else _kind_of(request.command, request.path, request.headers)
        if kind != "health" and len(self._pools[kind].queue) >= _MOST_WAITING:
            kind, request.error = "health", _Overloaded("Too many requests are waiting. Try again soon.")
        self._pools[kind].add_task(channel)

    def shutdown(self) -> None:
        """Requests that are being answered get a moment to finish."""
        for pool in self._pools.values():
            pool.shutdown(timeout=1)
