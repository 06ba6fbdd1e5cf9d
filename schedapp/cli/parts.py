"""The scheduler and the worker, on whichever executor the settings choose."""

from django.conf import settings

from schedapp.executors import local, scheduler
from schedapp.executors.shift import WorkerOptions


def run_scheduler() -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        scheduler.run_scheduler()
        return
    from schedapp.executors.celery.dispatch import dispatching

    with dispatching():
        scheduler.run_scheduler()


def run_worker(options: WorkerOptions) -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        local.run_worker(options)
        return
    from schedapp.executors.celery import consume

    consume.run_worker(options)
