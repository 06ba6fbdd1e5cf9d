"""Finds and sends alerts on threads beside the scheduler's, so that neither delays a fire."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from schedapp.engine.isolation import is_outage
from schedapp.models import Channel
from schedapp.models.clock import current_time
from schedapp.models.sql import connection

log = logging.getLogger(__name__)

LOOK_SECONDS = 2
_SWEEP_SECONDS = 60  # Between full looks. The others read only the runs that have just ended.
_OVERLAP = timedelta(seconds=5)  # Between one look and the next. A run committed later still is left to the sweep.
_REST_PER_WORK = 20  # However large the backlog, looking takes at most a twentieth of the time.
_MOST_SENDERS = 16


class Alerter:
    """Until a channel exists, it is one small query every few seconds, with no thread and nothing imported."""

    def __init__(self, can_trust_leases: Callable[[datetime], bool]) -> None:
        self._can_trust_leases = can_trust_leases
        self._watcher: threading.Thread | None = None
        self._senders: dict[str, threading.Thread] = {}

    def ensure_running(self, now: datetime) -> None:
        """Start the thread that looks for alerts, if it is needed and not running. This never waits."""
        if not (self._watcher and self._watcher.is_alive()) and Channel.objects.exists():
            self._watcher = _start(self._watch)

    def _watch(self) -> None:
        from schedapp.alerts.deliver import channels_with_work
        from schedapp.alerts.detect import detect

        looked_at, sweep_at = None, 0.0
        while Channel.objects.exists():
            now, began, worked = current_time(), time.monotonic(), time.thread_time()
            trusted = self._can_trust_leases(now)
            try:
                if began >= sweep_at or looked_at is None:
                    detect(now, trust_leases=trusted)
                    sweep_at = began + _SWEEP_SECONDS
                else:
                    detect(now, min(looked_at, now) - _OVERLAP, trust_leases=trusted)
            finally:  # A fault in detecting must not hold up what is already in the outbox.
                self._send_for(channels_with_work(now))
            looked_at = now
            time.sleep(max(LOOK_SECONDS, min(_REST_PER_WORK * (time.thread_time() - worked), 30)))

    def _send_for(self, names: list[str]) -> None:
        """Start a thread for each channel, so that a dead receiver holds up only its own alerts."""
        self._senders = {name: thread for name, thread in self._senders.items() if thread.is_alive()}
        for name in names:
            if name not in self._senders and len(self._senders) < _MOST_SENDERS:
                self._senders[name] = _start(_send_all, name)


def _send_all(name: str) -> None:
    from schedapp.alerts.deliver import deliver_next

    while deliver_next(name, current_time()):
        pass


def _start(work: Callable[..., None], *arguments: str) -> threading.Thread:
    def run() -> None:
        try:
            work(*arguments)
        except Exception as error:
            if is_outage(error):
                log.error("Alerts cannot use the database, and will keep trying: %s", error)
            else:
                log.exception("Alerts met a fault, and will keep trying.")
        finally:
            connection.close()

    thread = threading.Thread(target=run, name="alerts", daemon=True)
    thread.start()
    return thread
