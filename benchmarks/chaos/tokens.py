"""A server on SQLite whose work is done by token workers, each behind a link that can be cut."""

import signal
from functools import partial

from benchmarks.chaos.havoc import Parts, locked
from benchmarks.chaos.workload import LOCAL_QUEUE, WORKERS
from tests.support.network import Link
from tests.support.servers import free_port

_SLOTS = 64  # A request carries many results, which halves the server's work for each.


class TokenWorkers(Parts):
    """A web server, a scheduler, three token workers, and a worker beside the database that watches for files."""

    def __init__(self, installation):
        self._port = free_port()
        self._links = {n: Link(f"http://127.0.0.1:{self._port}/") for n in WORKERS}
        self._tokens = {n: installation.json("workers", "add", n, "--queue", "default")["token"] for n in WORKERS}
        for (host,) in installation.query("SELECT DISTINCT host FROM schedapp_process WHERE role = 'worker'"):
            installation.cli("workers", "revoke", host)  # The release's workers, which these replace.
        super().__init__(installation, [("web", 0), ("scheduler", 0), ("worker", 0), *(("worker", n) for n in WORKERS)])
        self.wait_for_heartbeats()

        def of_workers(fault, *more):
            return {("worker", n): partial(fault, "worker", n, *more) for n in WORKERS}

        self.faults = {
            "kill a worker": of_workers(self._killed),
            "restart a worker": of_workers(self._killed, signal.SIGTERM),
            "freeze a worker": of_workers(self._frozen),
            "kill a runner": of_workers(self._runner_killed),
            "partition a worker": {("worker", n): link.cut for n, link in self._links.items()},
            "lose a worker's replies": {("worker", n): link.losing_replies for n, link in self._links.items()},
            "kill the web server": {"web": partial(self._killed, "web", 0)},
            "freeze the web server": {"web": partial(self._frozen, "web", 0)},
            "kill the scheduler": {"scheduler": partial(self._killed, "scheduler", 0)},
            # A frozen web server may hold the lock itself.
            "lock the database": {"web": partial(locked, installation)},
        }

    def close(self):
        for link in self._links.values():
            link.close()

    def _start(self, role, n):
        if role == "web":
            return self._installation.start(role, "--port", self._port)
        if role == "scheduler":
            return self._installation.start(role)
        if n not in WORKERS:
            return self._installation.start(role, "--queue", LOCAL_QUEUE)
        env = {
            "SCHEDAPP_URL": self._links[n].url,
            "SCHEDAPP_TOKEN": self._tokens[n],
            "SCHEDAPP_HOME": str(self._installation.folder / f"worker-{n}"),
            "SCHEDAPP_SECRET_KEY": "",
            "no_proxy": "*",
        }
        return self._installation.start(role, "--slots", _SLOTS, env=env)
