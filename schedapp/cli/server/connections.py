"""Keeps idle clients from using up the connections, since waitress accepts nobody once it has reached its limit."""

import resource
from typing import Any

from waitress.channel import HTTPChannel

_MOST_CONNECTIONS = 2000
_OTHER_FILES = 200  # The database, static files, and bodies that are too large for memory.
_KEPT_FREE = 20


def connection_limit() -> int:
    """Allow this process enough open files, and return how many of them can be connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_CONNECTIONS + _OTHER_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(allowed - _OTHER_FILES, allowed // 2)


class Connection(HTTPChannel):
    """Near the limit, a new connection closes the one that has been idle longest, as HTTP allows."""

    _is_sending = False

    def __init__(self, server: Any, *arguments: Any, **options: Any) -> None:
        if len(server.active_channels) >= server.adj.connection_limit - _KEPT_FREE:
            others = server.active_channels.values()
            idle = [other for other in others if not (other.requests or other.total_outbufs_len or other.will_close)]
            if idle:
                min(idle, key=lambda other: other.last_activity).will_close = True
        super().__init__(server, *arguments, **options)

    def writable(self) -> bool:
        """While a request's thread sends, waitress's loop would spin on that connection and starve every thread."""
        return not self._is_sending and bool(super().writable())

    def _flush_some(self, do_close: bool = True) -> bool:
        self._is_sending = True
        try:
            return bool(super()._flush_some(do_close))  # type: ignore[misc]
        finally:
            self._is_sending = False
