"""The Celery app, and the names of its queues."""

import hashlib

from celery import Celery

from schedapp.conf import app_options
from schedapp.models.installation import ANY_QUEUE, Claimant
from schedapp.sdk.broker_safety import SeparateApp

TASK = "schedapp.work"
_TIMEOUT_SECONDS = 5
_LONGEST_NAME_BYTES = 200  # AMQP allows 255.


def make_app() -> Celery:
    app = SeparateApp(app_options().broker_url, None, _TIMEOUT_SECONDS, socket_keepalive=True)
    app.conf.update(
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        task_ignore_result=True,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_prefetch_multiplier=0,  # A message never waits for a slot, so there is nothing to ration.
    )
    return app


def broker_queue(worker: Claimant, queue: str) -> str:
    """Return the broker's queue in which this worker hears of work. Others that listen there can take the same work."""
    if queue == ANY_QUEUE or queue not in worker.queues:
        return "schedapp/*/interruptible" if worker.interruptible else "schedapp"
    if len(queue.encode()) > _LONGEST_NAME_BYTES:
        queue = hashlib.sha256(queue.encode()).hexdigest()
    return f"schedapp/{queue}{'/interruptible' if worker.interruptible else ''}"
