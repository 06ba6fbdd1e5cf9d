"""The Celery worker. One task drives every slot until they are all idle, so claims and results stay batched."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from celery.worker import state

from schedapp.engine.wakeups import WakeupListener
from schedapp.services.celery.broker import TASK, broker_queue, make_app
from schedapp.services.stopping import StopSignal
from schedapp.services.worker.lifecycle import WorkerOptions, running_worker
from schedapp.services.worker.loop import Worker

_DISCONNECT_SECONDS = 2


class _CeleryWorker:
    """Celery talks to the broker on a thread of its own, and hands its tasks to the thread that has the slots."""

    def __init__(self, worker: Worker, bell: WakeupListener, stop: StopSignal) -> None:
        self._worker, self._bell, self._stop = worker, bell, stop
        self._tasks: deque[Callable[[], None]] = deque()
        self._fault: Exception | None = None
        self._consumer = threading.Thread(target=self._controller().start, daemon=True)
        worker.watch(bell.fileno(), self._answer)

    def serve(self) -> None:
        self._consumer.start()
        while self._is_serving():
            if self._tasks:
                self._tasks.popleft()()
                if self._fault:
                    raise self._fault
            else:
                self._worker.turn()  # It beats and polls between tasks, so a broken broker only delays work.
        state.should_stop = 0  # Celery's way to ask for a warm shutdown, with this exit status.

    def disconnect(self) -> None:
        self._consumer.join(_DISCONNECT_SECONDS)

    def _work(self) -> None:
        """The task. It lasts until the slots are idle or the next task takes them over."""
        self._worker.wake()
        try:
            self._worker.turn()
            while self._worker.in_flight.held and not self._tasks and self._is_serving():
                self._worker.turn()
        except Exception as error:
            self._fault = error  # Celery would log it and carry on, with leases renewed for jobs that are forgotten.

    def _is_serving(self) -> bool:
        return not self._stop.is_set and self._consumer.is_alive()  # `celery control shutdown` ends the consumer.

    def _answer(self) -> None:
        self._bell.clear()
        if self._worker.in_flight.held:  # It may be a cancel. New work is announced by the broker.
            self._worker.wake()

    def _controller(self) -> Any:
        app, tasks, bell, claimant = make_app(), self._tasks, self._bell, self._worker.claimant

        class SlotPool(BasePool):  # type: ignore[misc]
            def on_apply(self, target: Any, args: Any, kwargs: Any, callback: Any, **options: Any) -> None:
                # Acknowledged at once, so that the broker has nothing to time out and deliver again.
                options["accept_callback"](0, time.monotonic())
                tasks.append(partial(apply_target, target, args, kwargs, callback))
                bell.notify()

        def work() -> None:
            self._work()

        app.task(work, name=TASK, shared=False)
        return app.WorkController(
            hostname=f"schedapp-{self._worker.process.pid}@{self._worker.process.host}",
            pool_cls=SlotPool,
            concurrency=self._worker.process.slots,
            queues=list({broker_queue(claimant, queue) for queue in claimant.queues}),
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )


def run_worker(options: WorkerOptions) -> None:
    """Until it is told to stop."""
    with running_worker(options) as (worker, bell, stop):
        celery = _CeleryWorker(worker, bell, stop)
        celery.serve()
    celery.disconnect()
