"""The scheduler's loop: sleep until something is due, tick, and do the housekeeping in between."""

import logging
import select
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from threading import Thread
from urllib.parse import unquote_to_bytes, urlsplit

from django import db

from schedapp.conf import app_options
from schedapp.engine.execution.celery_reports import poll_reported, tidy_reports
from schedapp.engine.execution.claim import LEAD, LEASE
from schedapp.engine.execution.each_worker import end_items_of_away_workers
from schedapp.engine.execution.recover import recover_dead, recover_expired
from schedapp.engine.external.silence import note_outage, note_web_outage
from schedapp.engine.heartbeats import BEAT_SECONDS, beat, new_process, sign_off
from schedapp.engine.isolation import is_outage
from schedapp.engine.scheduling.tick import record_paused, tick
from schedapp.engine.scheduling.tzdata_upgrade import recompute_if_data_changed
from schedapp.engine.scheduling.wrong_clock import repair_clock
from schedapp.engine.storage.checkpoints import Checkpoints, checkpoint
from schedapp.engine.storage.prune import prune
from schedapp.engine.storage.summarise import summarise
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import WakeupListener
from schedapp.models.clock import current_time
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import SECOND
from schedapp.models.sql import connection
from schedapp.services.alerter import LOOK_SECONDS, Alerter
from schedapp.services.stopping import StopSignal
from schedapp.services.warm_up import warm_up

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_PING_SECONDS = 60
_LAPSE_SECONDS = 10  # A longer gap between turns means an outage, a sleep or a jump of the clock.
_GIVE_WAY_SECONDS = 0.0005  # Between batches, so that the workers just woken can take the write lock.
_MOST_POSTPONED_SECONDS = 1
_SOON = timedelta(milliseconds=150)
_BETWEEN_BATCHES = timedelta(milliseconds=50)
_TRUSTED_AFTER = timedelta(minutes=10)


@dataclass
class _PeriodicTask:
    every: float  # Seconds.
    work: Callable[[datetime], object]
    done_at: datetime | None = None


def _run_logging_faults(work: Callable[[datetime], object], now: datetime) -> None:
    """A fault in the housekeeping must not stop the firing."""
    try:
        work(now)
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("One of the scheduler's periodic tasks failed, and the rest carry on.")


def _ping() -> None:
    """Tell an outside monitor that the scheduler is alive, since a dead one cannot report itself."""
    from http.client import HTTPException

    from schedapp.runner.http_step import exchange

    url, headers = urlsplit(app_options().heartbeat_url), {}
    credentials, _, host = url.netloc.rpartition("@")
    if credentials:
        pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(pair).decode()}"
    # The warnings leave out the address, which is usually the monitor's only credential.
    try:
        answer = exchange(url._replace(netloc=host).geturl(), "GET", headers, None, (), 10)
    except (OSError, HTTPException, ValueError) as error:
        log.warning("The heartbeat ping failed: %s", getattr(error, "reason", type(error).__name__))
    else:
        if answer.status >= 300:
            log.warning("The heartbeat ping was answered with %s %s.", answer.status, answer.reason)


class Scheduler:
    """Any number can run at once: each transaction sees what the last one did."""

    def __init__(self, *more_tasks: _PeriodicTask) -> None:
        self.process = new_process(ProcessRole.SCHEDULER)
        self._last_turn: datetime | None = None
        self._in_touch_since: datetime | None = None
        self._checkpoints = Checkpoints()
        self._tasks = [
            _PeriodicTask(BEAT_SECONDS, self._beat),
            _PeriodicTask(1, self._recover),
            _PeriodicTask(1, lambda _: self._checkpoints.run_if_needed()),
            _PeriodicTask(60, record_paused),
            _PeriodicTask(900, self._start_pruning),
            _PeriodicTask(60, self._start_summarising),
            *more_tasks,
        ]
        if app_options().heartbeat_url:  # On a thread, since a slow monitor must not delay a fire.
            self._tasks.append(_PeriodicTask(_PING_SECONDS, lambda _: Thread(target=_ping, daemon=True).start()))
        if app_options().standalone:  # A project's own web server sends no heartbeat.
            self._tasks.append(_PeriodicTask(BEAT_SECONDS, note_web_outage))
        else:
            self._tasks += [_PeriodicTask(0, poll_reported), _PeriodicTask(15, self._tidy_reports)]
        self._chores: dict[str, Iterator[None]] = {}  # Long work under way, which yields between batches.

    def turn(self, now: datetime) -> datetime | None:
        """Do what is due, and return when something is next due."""
        if self._last_turn is None or abs((now - self._last_turn).total_seconds()) > _LAPSE_SECONDS:
            self._in_touch_since, self._chores = now, {}
            _run_logging_faults(repair_clock, now)
            _run_logging_faults(recompute_if_data_changed, now)
            _run_logging_faults(partial(note_outage, self.process.name), now)
        next_at = tick(now)
        if next_at and now < next_at <= now + LEAD:
            tick(next_at)
            next_at += LEAD  # The caller wakes a lead early, so it looks again at the due time itself.
        self._run_periodic_tasks(now, is_busy=next_at is not None and next_at <= now + _SOON)
        self._last_turn = now
        return self._do_a_little(now, next_at)

    def _run_periodic_tasks(self, now: datetime, is_busy: bool) -> None:
        # Workers have just been woken, or soon will be, so tasks that can wait leave them the write lock.
        slack = _MOST_POSTPONED_SECONDS if is_busy else 0
        for task in self._tasks:
            if task.done_at is None or not 0 <= (now - task.done_at).total_seconds() < task.every + slack:
                _run_logging_faults(task.work, now)
                task.done_at = now

    def _do_a_little(self, now: datetime, next_at: datetime | None) -> datetime | None:
        """Do chores only in quiet moments, with rests that let workers write. Return when the next turn is due."""
        after_rest = now + _BETWEEN_BATCHES
        for name, chore in list(self._chores.items()) if next_at is None or next_at > after_rest else ():
            if next(chore, "done") is None:
                self._checkpoints.run_if_needed()
                return after_rest
            del self._chores[name]
            if name == "prune":
                checkpoint()  # The file shrinks only now.
        return next_at

    def _start_pruning(self, now: datetime) -> None:
        # Not straight after a start or a jump of the clock: one that is years ahead would cost all history.
        if self._in_touch_since and now - self._in_touch_since >= _TRUSTED_AFTER:
            self._chores.setdefault("prune", prune(now))

    def _start_summarising(self, now: datetime) -> None:
        self._chores.setdefault("summarise", summarise(now))

    def lose_touch(self) -> None:
        self._last_turn = None
        # The cause may be a full disk, and then no turn reaches the periodic tasks.
        with suppress(db.Error, OSError):
            self._checkpoints.run_if_needed()

    def can_trust_leases(self, now: datetime) -> bool:
        """Workers that went through the same outage as this scheduler get a whole lease in which to renew theirs."""
        last_turn, since = self._last_turn, self._in_touch_since  # The alerts' thread asks too.
        if last_turn is None or since is None or abs((now - last_turn).total_seconds()) > _LAPSE_SECONDS:
            return False
        return (now - since).total_seconds() * SECOND >= LEASE

    def _beat(self, now: datetime) -> None:
        with write_transaction(idle_timeout=5):
            beat(self.process, now)

    def _recover(self, now: datetime) -> None:
        recover_dead(now)
        if self.can_trust_leases(now):
            recover_expired(now)
            end_items_of_away_workers(now)

    def _tidy_reports(self, now: datetime) -> None:
        if self.can_trust_leases(now):
            tidy_reports(now)


def run_scheduler() -> None:
    """Schedule until Ctrl-C or TERM."""
    warm_up()
    alerter = Alerter(lambda now: scheduler.can_trust_leases(now))
    scheduler: Scheduler = Scheduler(_PeriodicTask(LOOK_SECONDS, alerter.ensure_running))
    with closing(WakeupListener(scheduler.process.name)) as wakeups:
        stop = StopSignal(wakeups.notify)
        while not stop.is_set:
            wait = _POLL_SECONDS
            try:
                now, began = current_time(), time.monotonic()
                if next_at := scheduler.turn(now):
                    wait = min(wait, (next_at - now - LEAD).total_seconds() - (time.monotonic() - began))
            except Exception as error:
                if is_outage(error):
                    log.error("The scheduler cannot use the database, and will keep trying: %s", error)
                else:
                    log.exception("The scheduler met an unexpected error, and will keep trying.")
                connection.close()
                scheduler.lose_touch()
            if wait <= 0:
                time.sleep(_GIVE_WAY_SECONDS)
            if select.select([wakeups], [], [], max(wait, 0))[0]:
                wakeups.clear()
        sign_off(scheduler.process)
