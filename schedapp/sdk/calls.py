"""Applies a task's own `retries`, `timeout` and `env_vars` when another task calls it, inside the caller's process."""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import contextmanager
from contextvars import ContextVar

from schedapp.sdk.context import ctx
from schedapp.sdk.options import as_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator
    from typing import Any

_LONGEST_BACKOFF = 3600  # As for a step.
_callers: ContextVar[tuple[Any, ...]] = ContextVar("schedapp_callers", default=())
_lock = threading.Lock()
_variables: dict[str, tuple[str | None, list[Call]]] = {}  # What each was before, and the calls that have it set.


class CallRefused(RuntimeError):
    """The called task's options cannot be honoured here. It is not retried."""


class Call:
    def __init__(self, task: Any, options: dict[str, Any], is_local: bool) -> None:
        self.task = task
        self.env_vars = as_variables(options.get("env_vars", {}))
        self.retries = 0 if is_local else int(options.get("retries", 0))
        self.timeout = 0.0 if is_local else _seconds(options.get("timeout", 0))
        self._delay, self._backoff = _seconds(options.get("retry_delay", 30)), float(options.get("backoff", 2))

    @classmethod
    def of(cls, task: Any, step_task: Any) -> Call | None:
        """Return None if this is a plain call. `step_task` is the task that the running step runs, if any."""
        callers = (step_task, *_callers.get())
        if task in callers or not (context := ctx()):  # Its options are in force already, or there is no run.
            return None
        # What it shares with a caller is in force too, and retries within retries would multiply.
        is_shared = any(caller and caller.environment is task.environment for caller in callers)
        call = cls(task, task.options if is_shared else task.all_options, context.mode == "local")
        return call if call.retries or call.timeout or call.env_vars else None

    def run(self, function: Callable[[], Any]) -> Any:
        used = 0
        while True:
            try:
                with self._in_force(), self._alarm():
                    return function()
            except Exception as error:
                time.sleep(self._delay_after(error, used))
            used += 1

    async def run_async(self, function: Callable[[], Awaitable[Any]]) -> Any:
        import asyncio

        used = 0
        while True:
            try:
                with self._in_force():
                    began = time.monotonic()
                    try:
                        return await (asyncio.wait_for(function(), self.timeout) if self.timeout else function())
                    except asyncio.TimeoutError:  # noqa: UP041 (job code may run on Python 3.9)
                        if not self.timeout or time.monotonic() - began < self.timeout:
                            raise
                        raise self._timed_out() from None
            except Exception as error:
                await asyncio.sleep(self._delay_after(error, used))
            used += 1

    def _delay_after(self, error: Exception, used: int) -> float:
        """Raise the error if no retry is left."""
        if used == self.retries or isinstance(error, CallRefused):
            raise error
        delay: float = min(self._delay * self._backoff ** min(used, 100), max(_LONGEST_BACKOFF, self._delay))
        news = f"{self.task.name} failed with {error!r}. Retry {used + 1} of {self.retries} starts in {delay:g}s."
        print(news, file=sys.stderr)
        return delay

    def _timed_out(self) -> TimeoutError:
        return TimeoutError(f"{self.task.name} ran past its time-out of {self.timeout:g}s")

    @contextmanager
    def _alarm(self) -> Iterator[None]:
        """Interrupt the call at its time-out. A caller's alarm is kept, and goes off if it is the earlier."""
        if not self.timeout:
            yield
            return
        import signal

        if threading.current_thread() is not threading.main_thread():
            advice = "call it from the main thread, make it async, or make it a step with >> or .map"
            raise CallRefused(f"{self.task.name} has a timeout, and nothing can stop it in a thread; {advice}")
        if 0 < signal.getitimer(signal.ITIMER_REAL)[0] <= self.timeout:
            yield
            return

        def expire(*_: object) -> None:
            raise _Expired(self)

        handler, began = signal.signal(signal.SIGALRM, expire), time.monotonic()
        callers_left = signal.setitimer(signal.ITIMER_REAL, self.timeout)[0]
        try:
            yield
        except _Expired as expired:
            if expired.args[0] is not self:
                raise
            raise self._timed_out().with_traceback(expired.__traceback__) from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            if callers_left:
                signal.setitimer(signal.ITIMER_REAL, max(callers_left - (time.monotonic() - began), 0.001))

    @contextmanager
    def _in_force(self) -> Iterator[None]:
        """A process has one environment, so calls that run side by side must agree on it."""
        callers = _callers.get()
        with _lock:
            for name, value in self.env_vars.items():
                for other in _variables.get(name, (None, []))[1]:
                    if other.env_vars[name] != value and other.task not in callers:
                        problem = f"{self.task.name} and {other.task.name} set {name} differently"
                        raise CallRefused(f"{problem}; call them in turn, or make them steps with >>")
            for name, value in self.env_vars.items():
                _variables.setdefault(name, (os.environ.get(name), []))[1].append(self)
                os.environ[name] = value
        token = _callers.set((*callers, self.task))
        try:
            yield
        finally:
            _callers.reset(token)
            with _lock:
                for name in self.env_vars:
                    self._restore(name)

    def _restore(self, name: str) -> None:
        before, calls = _variables[name]
        calls.remove(self)
        if (value := calls[-1].env_vars[name] if calls else before) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
        if not calls:
            del _variables[name]


class _Expired(BaseException):
    """Not an `Exception`, which the task's own handlers or an inner call's retries would swallow."""


def _seconds(value: Any) -> float:
    if isinstance(value, str):
        from schedapp.timetable.durations import parse_duration

        return parse_duration(value)
    return float(value.total_seconds() if hasattr(value, "total_seconds") else value)
