"""Calls a Django task as a step, and describes a call as Django does. Times are in microseconds.

Django's classes come from the package of the task itself, which is `django.tasks` or its backport.
"""

from __future__ import annotations

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from importlib import import_module
from time import CLOCK_MONOTONIC, clock_gettime, time_ns
from traceback import clear_frames
from typing import Any, NamedTuple

from schedapp.runner.in_step.tracebacks import describe
from schedapp.runner.values import encode, megabytes, plain

_EPOCH = datetime.fromisoformat("1970-01-01T00:00+00:00")  # The step's Python may be too old for `datetime.UTC`.
_LONGEST_TRACEBACK = 100_000
_SECONDS_TO_JOIN = 0.5
_WITHOUT_ERROR = ("waiting", "queued", "running", "succeeded")
# For an attempt that ended without an exception of its own, by its state.
_STAND_INS = {"timed_out": "builtins.TimeoutError", "cancelled": "concurrent.futures.CancelledError"}


class Try(NamedTuple):
    """One attempt at a call."""

    worker: str
    started_at: int | None
    state: str
    reason: str = ""
    error: str | None = None  # The fields of a `TaskError`, as JSON.


def run_task(task: Any, inputs: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Return the reply for the runner."""
    before = threading.enumerate()
    if "attempts" not in request["context"]:  # Stored code has set Django up by itself, so its worker could not know.
        this_try = Try(os.uname().nodename, time_ns() // 1000, "running")
        request["context"].update(call=None, attempts=[this_try], has_retries_left=False)
    reply = _call_with_signals(task, inputs, request)
    for thread in threading.enumerate():
        # The thread that ran an async function is about to end, and this process could not be reused before then.
        if thread not in before and thread.name.startswith("ThreadPoolExecutor"):
            thread.join(_SECONDS_TO_JOIN)
    return reply


def _call_with_signals(task: Any, inputs: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    context, limit = request["context"], request["output_limit"]
    call = context["call"] or {"args": [], "enqueued_at": Try(*context["attempts"][0]).started_at}
    result = result_of(task, context["run_id"], call, plain(inputs), context["attempts"], "RUNNING")
    base, signals, sender = _module(task, "base"), _module(task, "signals"), type(task.get_backend())
    if not signals.logger.level:  # Its two lines for each call say nothing that the run does not.
        signals.logger.setLevel("WARNING")

    def send_failure(error: dict[str, str]) -> None:
        result.errors.append(base.TaskError(**error))
        signals.task_finished.send_robust(sender, task_result=finished(result, "FAILED"))

    def send_time_out() -> None:
        try:
            raise TimeoutError("It was stopped at its time-out.")
        except TimeoutError as error:  # Receivers look for it in `sys.exc_info`.
            send_failure(_error_of(Try("", None, "timed_out", str(error))))

    signals.task_started.send_robust(sender, task_result=result)
    try:
        first = [base.TaskContext(task_result=result)] if task.takes_context else []
        with _at_last_time_out(request, send_time_out):
            value = base.normalize_json(task.call(*first, *result.args, **result.kwargs))
        if (output := encode(value, limit)) is None:
            raise ValueError(
                f"Its return value is over the limit of {megabytes(limit)}; return a path or an address instead."
            )
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Without this frame.
        (text, line), kind = describe(error), type(error)
        path = f"{kind.__module__}.{kind.__qualname__}"
        fields = {"exception_class_path": path, "traceback": text[-_LONGEST_TRACEBACK:]}
        if context["has_retries_left"] or not signals.logger.isEnabledFor(logging.ERROR):
            sys.stderr.write(text)  # Otherwise Django logs it, on the signal below.
        if not context["has_retries_left"]:  # A task that is to be run again has not finished.
            send_failure(fields)
        clear_frames(error.__traceback__)  # They would keep the thread of an async function alive.
        return {"error": line, "output": encode(fields)}
    signals.task_finished.send_robust(sender, task_result=finished(result, "SUCCESSFUL", value=value))
    return {"output": None if value is None else output, "ready": not request["is_sensor"] or bool(value)}


@contextmanager
def _at_last_time_out(request: dict[str, Any], action: Callable[[], None]) -> Iterator[None]:
    """Call `action` before a time-out ends this process, if no retry is left and the project does not handle TERM."""
    pid = os.getpid()

    def act_and_end(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        if os.getpid() == pid and clock_gettime(CLOCK_MONOTONIC) >= request["made_at"] + request["timeout"]:
            thread = threading.Thread(target=action)  # With its own connections, outside the task's transaction.
            thread.start()
            thread.join()
        os.kill(os.getpid(), number)

    if request["timeout"] and not request["context"]["has_retries_left"] and not signal.getsignal(signal.SIGTERM):
        signal.signal(signal.SIGTERM, act_and_end)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is act_and_end:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def result_of(
    task: Any, run_id: int, call: dict[str, Any], kwargs: dict[str, Any], attempts: list[Any], status: str
) -> Any:
    """Return the `TaskResult` of a call. One that a schedule made has only `args` and `enqueued_at`."""
    base, tries = _module(task, "base"), [Try(*each) for each in attempts]
    started = [each for each in tries if each.started_at]
    own: dict[str, Any] = {key: call[key] for key in ("backend", "queue_name", "priority") if key in call}
    own["run_after"] = _moment(call.get("run_after"))
    if any(getattr(task, key) != value for key, value in own.items()):
        task = replace(task, **own)
    return base.TaskResult(
        task=task,
        id=f"{run_id}-{call['token']}" if "token" in call else str(run_id),
        status=base.TaskResultStatus[status],
        enqueued_at=_moment(call["enqueued_at"]),
        started_at=_moment(started[0].started_at) if started else None,
        last_attempted_at=_moment(started[-1].started_at) if started else None,
        finished_at=None,
        args=call["args"],
        kwargs=kwargs,
        backend=task.backend,
        errors=[base.TaskError(**_error_of(each)) for each in tries if each.state not in _WITHOUT_ERROR],
        worker_ids=[each.worker for each in started],
    )


def finished(result: Any, status: str, at: datetime | None = None, value: Any = None) -> Any:
    """Fill in the end of a result, which is frozen, as Django's own backends do."""
    at = at or datetime.now(_EPOCH.tzinfo)
    for name, each in {"status": type(result.status)[status], "finished_at": at, "_return_value": value}.items():
        object.__setattr__(result, name, each)
    return result


def _error_of(attempt: Try) -> dict[str, str]:
    if attempt.error:
        return dict(json.loads(attempt.error))
    return {"exception_class_path": _STAND_INS.get(attempt.state, "builtins.RuntimeError"), "traceback": attempt.reason}


def _moment(micros: int | None) -> datetime | None:
    return None if micros is None else _EPOCH + timedelta(microseconds=micros)


def _module(task: Any, name: str) -> Any:
    return _module_beside(task.using.__module__, name)


@cache
def _module_beside(base: str, name: str) -> Any:
    return import_module(f"{base.removesuffix('.base')}.{name}")
