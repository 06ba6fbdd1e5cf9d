"""The runner's loop: take launches from its worker and orders from any worker, until it has neither worker nor job."""

import json
import os
import resource
import signal
import socket
import sys
import time
from contextlib import suppress

from schedapp.runner.control import deadline_clock
from schedapp.runner.frames import take_frames
from schedapp.runner.in_runner.runner import Runner
from schedapp.runner.task import Launch, OutcomeState

_TIDY_SECONDS = 1
_DESCRIPTORS_FOR_A_SLOT = 16
_OUT_OF_TOUCH = "It was ended because its machine had been out of touch for too long."


class Server:
    def __init__(self, folder: str, slots: int, worker: int, control: int, receiving: int) -> None:
        self._folder, self._control, self._receiving = folder, control, receiving
        self._worker: socket.socket | None = socket.socket(fileno=worker)
        self._launches, self._orders = bytearray(), b""
        self._deadline: float | None = None
        self._runner = Runner(folder, most_idle=slots)
        self._runner.events.watch(worker, self._read_launches)
        self._runner.events.watch(control, self._read_orders)

    def run(self) -> None:
        tidy_at = 0.0
        while self._worker or not self._runner.is_idle():
            if time.monotonic() >= tidy_at:
                self._runner.tidy_up()
                tidy_at = time.monotonic() + _TIDY_SECONDS
                if self._is_past_deadline():
                    self._runner.stop_all(OutcomeState.LOST, _OUT_OF_TOUCH)
            if (ended := self._runner.poll(tidy_at - time.monotonic())) and self._worker:
                with suppress(OSError):
                    self._worker.send(b"." * ended, socket.MSG_DONTWAIT)
        self._runner.close()
        with suppress(FileNotFoundError):
            # A pipe that is left with no reader tells a worker that its runner was killed.
            os.unlink(f"{self._folder}/control")  # noqa: PTH108

    def _is_past_deadline(self) -> bool:
        if self._deadline is not None and deadline_clock() >= self._deadline:
            self._read_orders()  # A later one may be waiting.
        return self._deadline is not None and deadline_clock() >= self._deadline

    def _read_launches(self) -> None:
        assert self._worker
        data = b""
        with suppress(ConnectionResetError):
            data = self._worker.recv(65_536)
        self._launches += data
        for start_at, rows in take_frames(self._launches):
            launches = [Launch(*row) for row in rows]
            if start_at is None:  # Not a job: it asks for the fork server that most Python steps use.
                self._runner.processes.fork_servers.keep_ready(*launches)
                continue
            # A worker that was frozen after its claim may bring work that has since been given to another.
            refusal = _OUT_OF_TOUCH if self._is_past_deadline() else None
            self._runner.start(launches, start_at, refusal)
        if not data:
            self._runner.events.forget(self._worker.fileno())
            self._worker.close()
            self._worker = None
            os.close(self._receiving)  # Every attempt that it was sent has a file, so another worker may adopt them.
            self._runner.keep_nothing_idle()

    def _read_orders(self) -> None:
        with suppress(BlockingIOError):
            self._orders += os.read(self._control, 65_536)
        *lines, self._orders = self._orders.split(b"\n")
        for order in map(json.loads, lines):
            if "stop" in order:
                attempt_id, token = order["stop"]
                self._runner.stop((attempt_id, token), OutcomeState(order["state"]), order["reason"])
            if "deadline" in order:
                self._deadline = order["deadline"]
            if self._deadline is None:
                self._deadline = order.get("first_deadline")


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def main(folder: str, *numbers: str) -> None:
    slots, worker, control, receiving = map(int, numbers)
    # It stays to record how its jobs end. A handler, unlike SIG_IGN, is not passed on to them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    _allow_open_files(256 + slots * _DESCRIPTORS_FOR_A_SLOT)
    Server(folder, slots, worker, control, receiving).run()


main(*sys.argv[1:])
