"""The scheduler and the worker, on whichever executor the settings choose."""

from django.conf import settings

from schedapp.services import scheduler
from schedapp.services.worker.lifecycle import WorkerOptions, run_without_broker


def run_scheduler() -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        scheduler.run_scheduler()
        return
    from schedapp.services.celery.dispatch import dispatching

    with dispatching():
        scheduler.run_scheduler()


def run_worker(options: WorkerOptions) -> None:
    if not settings.SCHEDAPP_BROKER_URL:
        run_without_broker(options)
        return
    from schedapp.services.celery import consume

    consume.run_worker(options)
