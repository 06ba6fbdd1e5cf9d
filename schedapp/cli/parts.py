"""The scheduler and the worker, on whichever executor the settings choose."""

from urllib.parse import urlsplit

from django.conf import settings

from schedapp.cli.failure import Failure
from schedapp.executors import local, scheduler

_BROKERS = ("redis", "rediss", "redis+socket", "amqp", "amqps", "pyamqp")


def check_broker() -> None:
    """Says what is wrong without repeating the address, which may hold a password."""
    if not settings.SCHEDAPP_BROKER_URL:
        return
    try:
        address = urlsplit(settings.SCHEDAPP_BROKER_URL)
        is_sound = address.scheme in _BROKERS and address.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise Failure("SCHEDAPP_BROKER_URL must look like redis://host:6379/0 or amqp://user:password@host:5672//.")


def run_scheduler() -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        scheduler.run_scheduler()
        return
    from schedapp.executors.celery.dispatch import dispatching

    with dispatching():
        scheduler.run_scheduler()


def run_worker(queues: list[str], slots: int, interruptible: bool, grace: float) -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        local.run_worker(queues, slots, interruptible, grace)
        return
    from schedapp.executors.celery import consume

    consume.run_worker(queues, slots, interruptible, grace)
