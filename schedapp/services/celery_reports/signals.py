"""Hears what becomes of the tasks that steps have sent. Celery logs a handler's error, and carries on with the task."""

# mypy: allow-untyped-decorators

import copy
import json
import logging
import time
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from celery import signals
from celery.exceptions import SoftTimeLimitExceeded, TimeLimitExceeded

from schedapp.runner.in_step.tracebacks import describe
from schedapp.runner.values import encode
from schedapp.spec.celery_tasks import attempt_of

if TYPE_CHECKING:
    from schedapp.services.celery_reports.outbox import Outbox

_FLUSH_SECONDS = 3
_LAST_FLUSH_SECONDS = 10
_PRINTED = "celery.redirected"  # The logger that a worker sends `print` to.
_FORMAT = logging.Formatter(logging.BASIC_FORMAT)
_running: ContextVar[str | None] = ContextVar("schedapp_task", default=None)
_worker_id = ""


def _outbox() -> "Outbox":
    from schedapp.services.celery_reports.outbox import outbox  # Only a worker needs it, and Django must be ready.

    return outbox()


@signals.worker_init.connect
def _on_start(**_: Any) -> None:
    global _worker_id
    _worker_id = uuid4().hex
    _outbox()


@signals.worker_ready.connect
def _on_ready(sender: Any, **_: Any) -> None:
    from celery.worker import state

    is_solo = type(sender.pool).__module__.endswith(".solo")

    def status() -> dict[str, Any]:
        running = [request.id for request in state.active_requests.copy()]
        return {
            "queues": list(sender.app.amqp.queues.consume_from),
            "running": [task_id for task_id in running if attempt_of(task_id)],
            "is_blocked": is_solo and bool(running),
        }

    _outbox().beat_for(_worker_id, status)
    _outbox().flush(_FLUSH_SECONDS)
    state.revoked.update(_outbox().cancelled)  # A revoke reaches only the workers that are up at the time.


@signals.worker_shutdown.connect
@signals.worker_process_shutdown.connect
def _on_shutdown(**_: Any) -> None:
    if _outbox().has_reports:
        _outbox().flush(_LAST_FLUSH_SECONDS, even_if_failing=True)


def _progress(request: Any, event: str, **details: Any) -> None:
    order = [request.replaced_task_nesting or 0, request.retries or 0, time.time()]
    place = {"worker": _worker_id, "name": request.hostname, "retries": request.retries, "order": order}
    _outbox().add(request.id, event, **place, **details)


@signals.task_received.connect
def _on_received(request: Any, **_: Any) -> None:
    if attempt_of(request.id):
        from celery.app.task import Context

        eta = request.eta and request.eta.isoformat(" ", "seconds")
        _progress(Context(request.request_dict), "received", eta=eta)


@signals.task_prerun.connect
def _on_started(task_id: str, task: Any, **_: Any) -> None:
    request = task.request
    if attempt_of(task_id) and not request.is_eager:
        again = f" again (retry {request.retries})" if request.retries else ""
        _progress(request, "started", text=f"Started{again} on {request.hostname}.\n", acks_late=task.acks_late)
        _listen_to_logging()
        _running.set(task_id)


@signals.task_retry.connect
def _on_retry(request: Any, reason: Any = None, **_: Any) -> None:
    if attempt_of(request.id) and not request.is_eager:
        cause = getattr(reason, "exc", None)
        text = describe(cause)[0] if isinstance(cause, BaseException) else ""
        message = f"The task was retried. {reason or 'Its worker lost its connection'}."
        _progress(request, "waiting", text=f"{text}{message}\n", message=message)


@signals.task_failure.connect
def _on_failure(sender: Any, task_id: str, exception: BaseException, **_: Any) -> None:
    if attempt_of(task_id) and not sender.request.is_eager:
        text, line = describe(exception)
        if isinstance(exception, TimeLimitExceeded):
            line = f"It was killed at its time limit of {exception.args[0]:g} s."
            text = f"{line}\n"
        _outbox().add(task_id, "failed", text=text, message=line)


@signals.task_postrun.connect
def _on_ended(task_id: str, task: Any, retval: Any, state: str | None, **_: Any) -> None:
    if _running.get() != task_id or task.request.is_eager:
        return
    _running.set(None)
    if state == "SUCCESS":
        _outbox().add(task_id, "succeeded", **_success(retval))
    elif state == "IGNORED" and "Replaced" not in str(retval):
        _outbox().add(task_id, "ignored")
    elif state == "IGNORED" or (state == "REJECTED" and retval.requeue):
        message = "The task was replaced by another." if state == "IGNORED" else "The task was put back in its queue."
        _progress(task.request, "waiting", text=f"{message}\n", message=message)
    _outbox().flush(_FLUSH_SECONDS)  # The process may be about to exit.


def _success(result: object) -> dict[str, Any]:
    try:
        return {"text": "Succeeded.\n", "result": json.loads(encode(result) or "")}
    except Exception:
        return {"text": "Succeeded. Its result is not kept, because it is over 1 MB or cannot be written as JSON.\n"}


@signals.task_revoked.connect
def _on_revoked(request: Any, terminated: bool, expired: bool, **_: Any) -> None:
    if attempt_of(request.id):
        message = "It expired before it started." if expired else f"It was {'terminated' if terminated else 'revoked'}."
        _outbox().add(request.id, "revoked", text=f"{message}\n", message=message)


@signals.task_unknown.connect
def _on_unknown(sender: Any, name: str, id: str, **_: Any) -> None:
    if attempt_of(id):
        _outbox().add(id, "failed", message=f"{sender.hostname} has no task named {name}.")


@signals.task_rejected.connect
def _on_rejected(sender: Any, message: Any, exc: Exception, **_: Any) -> None:
    if attempt_of(task_id := (message.headers or {}).get("id", "")):
        _outbox().add(task_id, "failed", message=f"{sender.hostname} rejected the message: {exc or 'it is not a task'}")


@cache
def _listen_to_logging() -> None:
    """Copy records as they are made. A handler would miss loggers that do not propagate, and alter the project's."""
    make_record = logging.getLogRecordFactory()

    def make_and_copy(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        task_id = _running.get()
        if task_id and (record.levelno or 0) >= logging.INFO and record.name != "celery.app.trace":
            try:
                text = record.getMessage() if record.name == _PRINTED else _FORMAT.format(copy.copy(record))
            except SoftTimeLimitExceeded:
                raise
            except Exception:  # The project's own handlers will complain of it.
                text = str(record.msg)
            _outbox().add_log(task_id, f"{text}\n")
        return record

    logging.setLogRecordFactory(make_and_copy)
