"""Writes a process's reports from a thread with its own connection, so that no task's transaction can hold them."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections

from schedapp.engine.execution.celery_reports import Report, cancelled_tasks, store_reports
from schedapp.models.sql import ALIAS

log = logging.getLogger(__name__)

_BEAT_SECONDS = 10
_LOG_SECONDS = 0.5
_CONNECT_SECONDS = 5
_MOST_WAITING_LINES = 100_000
_CHARACTERS_IN_A_REPORT = 50_000


class Outbox:
    def __init__(self) -> None:
        self.cancelled: list[str] = []
        self.connected = threading.Lock()  # Held while the connection is open.
        self._waiting: deque[Report | threading.Event] = deque()
        self._urgent = threading.Event()
        self._starting = threading.Lock()
        self._worker: tuple[str, Callable[[], dict[str, Any]]] | None = None
        self._beat_at = 0.0
        self._is_failing = self._has_dropped = False

    def add(self, task_id: str, event: str, **details: Any) -> None:
        self._waiting.append(Report(task_id, event, details))
        self._wake()

    def add_log(self, task_id: str, text: str) -> None:
        is_full = len(self._waiting) >= _MOST_WAITING_LINES
        if not (is_full and self._has_dropped):
            text = "[Some lines were left out, because they could not be stored in time.]\n" if is_full else text
            self._waiting.append(Report(task_id, "log", {"text": text}))
        self._has_dropped = is_full

    def beat_for(self, worker_id: str, status: Callable[[], dict[str, Any]]) -> None:
        self._worker = worker_id, status

    def flush(self, seconds: float, even_if_failing: bool = False) -> None:
        """Wait for what has been added to be stored. The thread goes on trying afterwards."""
        if even_if_failing or not self._is_failing:
            self._waiting.append(stored := threading.Event())
            self._wake()
            stored.wait(seconds)

    @property
    def has_reports(self) -> bool:
        return any(isinstance(item, Report) for item in self._waiting.copy())

    def _wake(self) -> None:
        self._urgent.set()
        if self._starting.acquire(blocking=False):
            threading.Thread(target=self._write_for_ever, name="schedapp-reports", daemon=True).start()

    def _write_for_ever(self) -> None:
        while True:
            self._urgent.wait(_LOG_SECONDS)
            self._urgent.clear()
            try:
                self._write()
            except Exception as error:
                if not self._is_failing:
                    log.warning("Reports to schedapp cannot be stored, and will be tried again: %s", error)
                self._is_failing = True
                time.sleep(1)

    def _write(self) -> None:
        batch, worker = list(self._waiting.copy()), self._worker if time.monotonic() >= self._beat_at else None
        reports = _with_lines_joined([item for item in batch if isinstance(item, Report)])
        if reports or worker:
            with self.connected, _own_connection():
                store_reports(reports, worker and (worker[0], worker[1]()))
                if worker and not self._beat_at:
                    self.cancelled = cancelled_tasks()
            self._is_failing = False
        if worker:
            self._beat_at = time.monotonic() + _BEAT_SECONDS
        for _ in batch:
            if isinstance(item := self._waiting.popleft(), threading.Event):
                item.set()


def _with_lines_joined(reports: list[Report]) -> list[Report]:
    joined: list[Report] = []
    for report in reports:
        last = joined[-1] if joined and report.event == "log" and joined[-1][:2] == report[:2] else None
        if last and len(last.details["text"]) < _CHARACTERS_IN_A_REPORT:
            joined[-1] = last._replace(details={"text": last.details["text"] + report.details["text"]})
        else:
            joined.append(report)
    return joined


@contextmanager
def _own_connection() -> Iterator[None]:
    """It is closed after each write and comes from no pool, so that a fork never inherits it."""
    database = connections[ALIAS]  # This thread's own.
    options = {key: value for key, value in database.settings_dict["OPTIONS"].items() if key != "pool"}
    limit = {"connect_timeout": _CONNECT_SECONDS} if database.vendor == "postgresql" else {}
    database.settings_dict = database.settings_dict | {"OPTIONS": limit | options}
    try:
        yield
    finally:
        database.close()


_current = Outbox()
_is_held_for_fork = False


def outbox() -> Outbox:
    return _current


def _before_fork() -> None:
    """An open SQLite connection that is copied into a child leaves that child wrong about its locks."""
    global _is_held_for_fork
    _is_held_for_fork = _current.connected.acquire(timeout=2 * _CONNECT_SECONDS)


def _after_fork_in_parent() -> None:
    if _is_held_for_fork:
        _current.connected.release()


def _after_fork_in_child() -> None:
    global _current
    _current = Outbox()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
