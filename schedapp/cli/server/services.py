"""The scheduler and the worker, on whichever executor the settings choose."""

from schedapp.conf import app_options
from schedapp.services import scheduler
from schedapp.services.worker.direct import run_without_broker
from schedapp.services.worker.lifecycle import WorkerOptions


def run_scheduler() -> None:
    if not app_options().broker_url:
        scheduler.run_scheduler()
        return
    from schedapp.services.celery.dispatch import dispatching

    with dispatching():
        scheduler.run_scheduler()


def run_worker(options: WorkerOptions) -> None:
    if not app_options().broker_url:
        run_without_broker(options)
        return
    from schedapp.services.celery import consume

    consume.run_worker(options)
