"""Keeps the parts of `schedapp up` running. They are forked from one loaded process, so they share its memory."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

from schedapp.services.stopping import FIRST_CTRL_C, SECOND_CTRL_C, StopSignal

log = logging.getLogger(__name__)

_LEAST_SECONDS_BETWEEN_STARTS = 1
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def supervise(parts: dict[str, Callable[[], None]], stop_timeout: float) -> None:
    """Restart any part that dies, until told to stop. Parts then have `stop_timeout` seconds to end."""
    connections.close_all()  # A connection must never be shared across a fork.
    gc.freeze()
    wake_reader, wake_writer = socket.socketpair()
    stop = StopSignal(lambda: wake_writer.send(b"."))
    # Only this process holds the writing end, so the parts read the end of the file when it dies.
    parent_pipe = os.pipe()
    running: dict[str, BaseProcess] = {}
    started = dict.fromkeys(parts, -float("inf"))
    while not stop.is_set:
        for name, part in parts.items():
            if name in running and not running[name].is_alive():
                log.warning("The %s ended with status %s; starting it again.", name, running.pop(name).exitcode)
            if name not in running and time.monotonic() - started[name] >= _LEAST_SECONDS_BETWEEN_STARTS:
                running[name] = multiprocessing.get_context("fork").Process(target=_run_part, args=(part, parent_pipe))
                # Until the part has set its own handlers, the ones that it inherits would swallow a stop.
                signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
                running[name].start()
                signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
                started[name] = time.monotonic()
                log.info("Started the %s (pid %s).", name, running[name].pid)
        timeout = None if len(running) == len(parts) else 0.1
        wait([wake_reader, *(process.sentinel for process in running.values())], timeout)

    _stop_parts(list(running.values()), stop, wake_reader, stop_timeout)


def _stop_parts(parts: list[BaseProcess], stop: StopSignal, wake_reader: socket.socket, stop_timeout: float) -> None:
    log.info("Stopping.")
    deadline, relayed = time.monotonic() + stop_timeout, 0
    if not stop.ctrl_c_count:
        for process in parts:
            process.terminate()
    while (parts := [process for process in parts if process.is_alive()]) and time.monotonic() < deadline:
        if relayed < stop.ctrl_c_count:
            number, relayed = SECOND_CTRL_C if relayed else FIRST_CTRL_C, relayed + 1
            for process in parts:
                assert process.pid
                os.kill(process.pid, number)  # It ends a part that does not handle it.
        if wake_reader in wait([wake_reader, *(process.sentinel for process in parts)], deadline - time.monotonic()):
            wake_reader.recv(1)
    for process in parts:
        process.kill()


def _run_part(part: Callable[[], None], parent_pipe: tuple[int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # If it means a stop, the supervisor says so.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    os.close(parent_pipe[1])

    def stop_when_orphaned() -> None:
        os.read(parent_pipe[0], 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    part()
