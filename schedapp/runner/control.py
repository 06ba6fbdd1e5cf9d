"""Orders to a runner, as lines of JSON on a named pipe in its spool folder.

A short write to a pipe is atomic, so a worker that is killed leaves no half of one for the worker that adopts its jobs.
That worker may be of a later release, so only ever add kinds of order.
"""

import errno
import json
import os
import time
from contextlib import suppress
from enum import StrEnum


class RunnerState(StrEnum):
    ALIVE = "alive"
    EXITED = "exited"
    KILLED = "killed"


def deadline_clock() -> float:
    """Return a time that every process on the machine agrees on, and that advances while the machine sleeps."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def send_order(folder: str, **order: object) -> RunnerState:
    """Send the order, if there is one, and return the runner's state."""
    try:
        pipe = os.open(f"{folder}/control", os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENXIO):
            raise
        return RunnerState.EXITED if error.errno == errno.ENOENT else RunnerState.KILLED
    with suppress(BlockingIOError, BrokenPipeError):  # Workers repeat their orders.
        os.write(pipe, f"{json.dumps(order)}\n".encode() if order else b"")
    os.close(pipe)
    return RunnerState.ALIVE
