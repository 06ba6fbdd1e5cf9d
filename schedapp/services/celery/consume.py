"""The worker with a broker. Celery listens on a thread of its own, and its one task wakes the worker's loop."""

import threading
from collections.abc import Callable
from typing import Any

from celery import bootsteps, signals
from celery.exceptions import WorkerShutdown
from celery.utils.dispatch import Signal

from schedapp.services.celery.broker import TASK, broker_queue, make_app
from schedapp.services.celery.events import TaskEvents
from schedapp.services.worker.direct import DirectTransport, own_machine, own_process
from schedapp.services.worker.lifecycle import WorkerOptions, running_worker

_STOP_CHECK_SECONDS = 0.5
_DISCONNECT_SECONDS = 2


def run_worker(options: WorkerOptions) -> None:
    """Work until told to stop, by a signal or by `celery control shutdown`."""
    has_message = threading.Event()
    with (
        own_process(options) as (transport, wakeups),
        running_worker(transport, own_machine(), wakeups, options) as (worker, stop),
    ):

        def on_message() -> None:
            has_message.set()
            wakeups.notify()

        def on_wakeup() -> None:
            wakeups.clear()
            # New work is announced by the broker. Any other wake-up matters only if it may be a cancel.
            if has_message.is_set() or worker.in_flight.held:
                has_message.clear()
                worker.wake()

        worker.watch(wakeups.fileno(), on_wakeup)
        consumer = _start_consumer(transport, on_message, should_stop=lambda: stop.is_set)
        while not stop.is_set and consumer.is_alive():
            worker.turn()  # It also polls, so a broken broker only delays work.
    consumer.join(_DISCONNECT_SECONDS)


def _keep_project_out(app: Any) -> None:
    """Celery's signals and shared tasks belong to the process, where a project's are meant for its own workers."""
    for signal in vars(signals).values():
        if isinstance(signal, Signal):
            signal.receivers.clear()
    app.set_default()
    for name in [name for name in app.tasks if not name.startswith("celery.")]:
        app.tasks.unregister(name)


def _start_consumer(
    transport: DirectTransport, on_message: Callable[[], None], should_stop: Callable[[], bool]
) -> threading.Thread:
    def check_for_stop() -> None:
        if should_stop():
            raise WorkerShutdown(0)

    class StopCheck(bootsteps.StartStopStep):  # type: ignore[misc]
        """Celery must be shut down from its own thread, so its timer does that."""

        requires = ("celery.worker.components:Timer",)

        def start(self, controller: Any) -> None:
            controller.timer.call_repeatedly(_STOP_CHECK_SECONDS, check_for_stop)

    app, events = make_app(), TaskEvents()
    _keep_project_out(app)
    app.task(on_message, name=TASK, shared=False, send_events=False)
    transport.on_commit = events.note
    app.steps["consumer"].add(events.consumer_step())
    app.steps["worker"].add(StopCheck)
    controller = app.WorkController(
        hostname=f"schedapp-{transport.process.pid}@{transport.process.host}",
        pool="solo",
        queues=list({broker_queue(transport.claimant, queue) for queue in transport.claimant.queues}),
        without_gossip=True,
        without_mingle=True,
        task_events=True,
    )
    thread = threading.Thread(target=controller.start, daemon=True)
    thread.start()
    return thread
