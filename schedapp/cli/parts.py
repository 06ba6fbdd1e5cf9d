"""The scheduler and the worker, on whichever executor the settings choose."""

from django.conf import settings

from schedapp.executors import local, scheduler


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
