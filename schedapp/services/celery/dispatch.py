"""Tells workers through the broker what is waiting for them. It has its own thread, so no broker can delay a fire."""

import logging
import secrets
import select
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from uuid import uuid4

from celery import Celery
from django import db

from schedapp.engine.execution.claim import open_lanes
from schedapp.engine.wakeups import WakeupListener, remove_dead_wakeup_pipes
from schedapp.models.attempt import split_lane
from schedapp.models.clock import current_time
from schedapp.models.installation import Claimant
from schedapp.models.sql import connection
from schedapp.reports.health.status import Fleet
from schedapp.services.celery.broker import TASK, broker_queue, make_app

log = logging.getLogger(__name__)

_PIPE_PREFIX = "worker-dispatcher-"  # It starts as a worker's does, so that it is woken with them.
_REPUBLISH_SECONDS = 1
_LEAST_SECONDS_BETWEEN_ROUNDS = 0.02


@contextmanager
def dispatching() -> Iterator[None]:
    remove_dead_wakeup_pipes(_PIPE_PREFIX)
    stop = threading.Event()
    with closing(WakeupListener(_PIPE_PREFIX + secrets.token_hex(4))) as wakeups:
        thread = threading.Thread(target=_dispatch, args=(make_app(), wakeups, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            wakeups.notify()
            thread.join(1)


def wanted_messages() -> Counter[str]:
    """Count messages by broker queue: one for each live worker that has a free slot and work that it may take."""
    wanted = Counter[str]()
    lanes, _ = open_lanes(Claimant("any"))
    if not lanes:
        return wanted
    fleet = Fleet(current_time())
    for process, worker in fleet.workers:
        has_room = fleet.running_by_worker.get(process.name, 0) < process.slots
        if has_room and (lane := next(filter(worker.serves, lanes), None)):
            wanted[broker_queue(worker, split_lane(lane).queue)] += 1
    return wanted


def publish(app: Celery, broker: Any, wanted: Counter[str]) -> None:
    """Top each queue up, so that messages cannot pile up however often this is called."""
    broker.ensure_connection(max_retries=0)
    producer = app.amqp.Producer(broker, auto_declare=False)
    for name, count in wanted.items():
        queue = app.amqp.queues[name].bind(producer.channel)
        queue.declare()  # Each time, since the broker may have been emptied.
        for _ in range(count - queue.queue_declare().message_count):
            # Not `send_task`, which would call a project's handlers of `before_task_publish`.
            message = app.amqp.as_task_v2(str(uuid4()), TASK, ignore_result=True)
            producer.publish(message.body, routing_key=name, headers=message.headers, delivery_mode="transient")


def _dispatch(app: Celery, wakeups: WakeupListener, stop: threading.Event) -> None:
    broker, in_touch = app.connection_for_write(), True
    while not stop.is_set():
        try:
            # After an outage, connect even with nothing to send, since that is how to learn that the broker is back.
            if (wanted := wanted_messages()) or not in_touch:
                publish(app, broker, wanted)
                in_touch = True
        except db.Error:  # The scheduler reports it.
            connection.close()
        except Exception as error:  # Each transport has errors of its own.
            if in_touch:
                log.error("The broker cannot be reached, so workers will find their work by polling: %s", error)
            broker.collect()
            broker, in_touch = app.connection_for_write(), False
        time.sleep(_LEAST_SECONDS_BETWEEN_ROUNDS if in_touch else _REPUBLISH_SECONDS)
        if not stop.is_set() and select.select([wakeups], [], [], _REPUBLISH_SECONDS)[0]:
            wakeups.clear()
