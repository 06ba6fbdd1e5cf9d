"""Lets quick requests run one at a time.

SQLite gives up Python's lock at every row. Threads that pass it back and forth then spend as long on that as on their
work, and those that write sleep on each other's transactions.
"""

import threading
import time
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_TURN_SECONDS = 0.02  # A request that takes longer holds up no other.


def taking_turns(application: WSGIApplication) -> WSGIApplication:
    turn, ends_at = threading.Lock(), 0.0

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        nonlocal ends_at
        while not turn.acquire(timeout=max(ends_at - time.monotonic(), 0)):
            if time.monotonic() >= ends_at:
                return application(environ, start_response)
        try:
            ends_at = time.monotonic() + _TURN_SECONDS
            return application(environ, start_response)
        finally:
            turn.release()

    return call
