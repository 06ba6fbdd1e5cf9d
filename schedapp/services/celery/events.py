"""Tells Celery's monitors, such as Flower, of each attempt as if it were a task with its job's name."""

import time
from collections import deque
from typing import Any
from uuid import UUID, uuid5

from celery import bootsteps

from schedapp.models import Attempt
from schedapp.models.enums import AttemptState, outcome_of
from schedapp.models.rows import AttemptRow

_ENDING = ("id", "state", "reason", "started_at", "finished_at")
_SEND_SECONDS = 0.25
_MOST_UNSENT = 20_000  # While the broker is down, the oldest are dropped.


class TaskEvents:
    """The worker's loop only notes them. Celery's thread sends them, so that no broker can delay a job."""

    def __init__(self) -> None:
        self._unsent: deque[tuple[str, dict[str, Any]]] = deque(maxlen=_MOST_UNSENT)

    def note(self, claimed: list[AttemptRow], returned: list[AttemptRow]) -> None:
        for attempt in claimed:
            if not attempt.checks:  # A sensor or a connector is claimed again for each check.
                kwargs = repr({"run": attempt.run.id, "step": attempt.step_name})
                self._add(
                    attempt, "received", name=attempt.job_name, args="()", kwargs=kwargs, retries=attempt.retries_used
                )
                self._add(attempt, "started")
        by_id = {attempt.id: attempt for attempt in returned}
        ended = Attempt.objects.filter(pk__any=by_id, finished_at__isnull=False)
        for key, state, reason, start, end in ended.values_list(*_ENDING) if by_id else ():
            if state in (AttemptState.SUCCEEDED, AttemptState.SKIPPED):
                result = outcome_of(state, reason)
                self._add(by_id[key], "succeeded", result=result, runtime=(end - start).total_seconds())
            elif state == AttemptState.CANCELLED:
                self._add(by_id[key], "revoked", terminated=True, signum=None, expired=False)
            else:
                self._add(by_id[key], "failed", exception=reason, traceback="")

    def _add(self, attempt: AttemptRow, event: str, **fields: Any) -> None:
        task_id = str(uuid5(UUID(attempt.job_uuid), str(attempt.id)))
        self._unsent.append((f"task-{event}", {"uuid": task_id, "timestamp": time.time(), **fields}))

    def consumer_step(self) -> type:
        unsent = self._unsent

        class SendTaskEvents(bootsteps.StartStopStep):  # type: ignore[misc]
            requires = ("celery.worker.consumer:Events",)
            entry: Any = None

            def start(self, consumer: Any) -> None:
                self.entry = consumer.timer.call_repeatedly(_SEND_SECONDS, self.send, (consumer,))

            def send(self, consumer: Any) -> None:
                while unsent and consumer.event_dispatcher:
                    event, fields = unsent.popleft()
                    consumer.event_dispatcher.send(event, **fields)

            def stop(self, consumer: Any) -> None:
                if self.entry:
                    self.entry.cancel()

        return SendTaskEvents
