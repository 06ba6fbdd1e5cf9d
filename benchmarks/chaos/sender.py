"""Brings events from outside: delivers to the webhook, and puts files in the watched folder."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import httpx

from benchmarks.chaos.workload import INCOMING

_COPIES = 2  # Of each delivery, sent at the same moment.


class Sender:
    """Like a real sender, it repeats a delivery until it is answered with a 2xx."""

    def __init__(self, workload, folder, path, server_address):
        self._folder, self._path, self._server_address = folder / INCOMING, path, server_address
        self._stop, self._threads = Event(), ThreadPoolExecutor(4 * _COPIES)
        self._client = httpx.Client(timeout=5, trust_env=False)
        self._work = []
        self._work.append(self._threads.submit(self._send, workload.sent))

    def is_done(self):
        done = [work for work in self._work if work.done()]
        for work in done:
            work.result()
        return len(done) == len(self._work)

    def close(self):
        self._stop.set()
        self._threads.shutdown(cancel_futures=True)
        self._client.close()

    def _send(self, sent):
        for name, moment in sent.items():
            if self._stop.wait(max(moment - time.time(), 0)):
                return
            (self._folder / ".partial").write_text(name)
            (self._folder / ".partial").rename(self._folder / name)
            self._work += [self._threads.submit(self._deliver, name) for _ in range(_COPIES)]

    def _deliver(self, name):
        headers = {"Idempotency-Key": name, "Content-Type": "text/plain"}
        while not self._stop.is_set():
            if address := self._server_address():
                with suppress(httpx.TransportError):
                    if self._client.post(address + self._path, content=name, headers=headers).is_success:
                        return
            self._stop.wait(0.2)
