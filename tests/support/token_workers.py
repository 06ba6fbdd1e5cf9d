"""Token workers in the test's own process, whose requests go to Django's test client over a link that can fail."""

from collections import defaultdict
from itertools import count

import httpx
import pytest
from django.test import Client

from schedapp.engine.access import SYSTEM
from schedapp.engine.token_workers import NewWorker, add_worker
from schedapp.models.clock import current_time
from schedapp.services.worker.loop import Worker
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.remote import server
from schedapp.services.worker.remote.client import HttpTransport
from schedapp.services.worker.remote.connection import Connection
from schedapp.services.worker.remote.waiting import NewsWaiter
from schedapp.services.worker.transport import Profile, Report

_numbers = count(1)


class Remote(HttpTransport):
    """One process of a worker. Each request takes the next of `faults[call]`: `reply` is lost, or it is `late`."""

    def __init__(self, name, token, queues, slots=4):
        self.name, self.token, self.faults, self.late, self.requests = name, token, defaultdict(list), [], []
        self.server = Connection("http://testserver", token)
        self.server._client._transport, self.server._client._mounts = httpx.MockTransport(self._carry), {}
        profile = Profile(f"{name}@{next(_numbers)}", queues, slots, False)
        super().__init__(self.server, profile, 900, NewsWaiter(self.server, profile.name))

    def restarted(self):
        return Remote(self.name, self.token, self.profile.queues)

    def claim(self, free=4, **report):
        return self.exchange(Report(free=free, give_up_after=900, **report)).claimed

    def deliver(self, request):
        headers = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
        path = request.url.raw_path.decode()
        answer = Client().generic(request.method, path, request.content, "application/json", headers=headers)
        return httpx.Response(answer.status_code, headers=dict(answer.headers), content=answer.content)

    def _carry(self, request):
        self.requests.append(request)
        faults = self.faults[request.url.path.rpartition("/")[2]]
        if not faults:
            return self.deliver(request)
        if faults.pop(0) == "late":
            self.late.append(request)
        else:
            self.deliver(request)
        raise httpx.ReadTimeout("")


@pytest.fixture
def remote(world, monkeypatch):
    """`remote("db-1", queues="db")` adds a worker, and returns a process of it. The server goes by the real clock."""
    monkeypatch.setattr(server._checkpoints, "run_if_needed", lambda: None)
    world.set(current_time())

    def add(name="db-1", **more):
        worker, token = add_worker(NewWorker.parse({"name": name, **more}), SYSTEM, current_time())
        return Remote(name, token, worker.queues)

    return add


@pytest.fixture
def with_runner(tmp_path):
    """Gives a transport the real loop, and a real runner."""
    workers = []

    def start(transport):
        workers.append(Worker(transport, Machine(tmp_path, None)))
        return workers[-1]

    yield start
    for worker in workers:
        worker.in_flight.set_deadline(0)
        worker.in_flight.close()
