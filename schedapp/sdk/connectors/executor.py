"""Makes a task run through its connector when it is called: in a local run, or from another task."""

from __future__ import annotations

import asyncio
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from uuid import uuid4

from schedapp.runner.values import plain
from schedapp.sdk.connectors.base import ConnectorFailed, Phase
from schedapp.sdk.connectors.calls import POLL_SECONDS, Calls, failure_of
from schedapp.sdk.context import ctx
from schedapp.sdk.task import TaskTemplate
from schedapp.timetable.durations import parse_duration

# A step on a server polls until its time-out. A direct call has a caller waiting, so it gives up after so many.
_MOST_FAILED_POLLS = 10


class AsyncConnectorExecutorMixin:
    """Put it before `TaskTemplate` among a task class's bases."""

    def connector_step(self) -> dict[str, Any]:
        """Return the `connector` key of this task's step."""
        task = cast(TaskTemplate, self)
        config = dict(task.custom_config(None) or {})
        secrets = {**config.pop("secrets", {}), **task.secrets}
        step = {"type": task.task_type, "version": task.task_type_version, "config": config, "secrets": secrets}
        return step if task.poll_every is None else {**step, "poll_every": task.poll_every}

    async def execute(self, **inputs: Any) -> Any:
        task, step = cast(TaskTemplate, self), self.connector_step()
        if ctx() is None:
            raise RuntimeError("Task context is not set. Call it from a task, or with schedapp.run(task).")
        calls, pause = Calls(task, step), parse_duration(plain(step.get("poll_every", POLL_SECONDS)))
        with _unwinding_on_term():
            meta = await calls.create(f"{tempfile.gettempdir()}/schedapp-{uuid4().hex}", inputs)
            failures = 0
            try:
                while not (resource := await calls.poll(meta)).phase.is_terminal:
                    failures = failures + 1 if calls.poll_error else 0
                    if failures == _MOST_FAILED_POLLS:
                        raise ConnectorFailed(f"{task.name}: {failures} polls in a row failed") from calls.poll_error
                    if failures == 1:
                        print(resource.message, file=sys.stderr)
                    await asyncio.sleep(pause)
            except BaseException:
                await calls.delete(meta)
                raise
        if resource.phase is not Phase.SUCCEEDED:
            raise ConnectorFailed(f"{task.name}: {failure_of(resource)}")
        return calls.result(resource)


_waiting: list[None] = []  # An item for each call in progress. The last to end takes the handler away.


def _exit(number: int, frame: object) -> None:
    sys.exit(128 + number)


@contextmanager
def _unwinding_on_term() -> Iterator[None]:
    """Turn TERM, which cancel and time-out send, into an exception, so that the remote work can be deleted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _exit)
    _waiting.append(None)
    try:
        yield
    finally:
        _waiting.pop()
        if not _waiting and signal.getsignal(signal.SIGTERM) is _exit:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
