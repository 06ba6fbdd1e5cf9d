"""Pings an outside monitor while the scheduler ticks, since a dead scheduler cannot report itself."""

import logging
import threading

log = logging.getLogger(__name__)

PING_SECONDS = 60


def ping(url: str) -> None:
    """Ping on a thread, since a slow monitor must not delay a fire."""
    threading.Thread(target=_send, args=(url,), daemon=True).start()


def _send(url: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        urlopen(url, timeout=10).close()
    except (OSError, HTTPException, ValueError) as error:
        # Without the address, which is usually the monitor's only credential.
        log.warning("The heartbeat ping failed: %s", getattr(error, "reason", type(error).__name__))
