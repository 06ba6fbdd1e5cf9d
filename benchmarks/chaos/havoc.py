"""What is broken, and how. A fault is a context manager: leaving it repairs the damage."""

import os
import re
import signal
from contextlib import closing, contextmanager, suppress
from functools import partial

import psutil

from tests.support.installation import eventually, part_pid
from tests.support.network import Link

SLOTS = 16
# Now and then a claim is reported to its worker but not recorded, so the attempt can be claimed again.
_BREAK_CLAIM_ON_POSTGRES = """
    CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER forget BEFORE UPDATE ON schedapp_attempt FOR EACH ROW
    WHEN (old.state = 'queued' AND new.state = 'running' AND random() < 0.2) EXECUTE FUNCTION forget()"""
_BREAK_CLAIM_ON_SQLITE = """
    CREATE TRIGGER forget BEFORE UPDATE ON schedapp_attempt
    WHEN old.state = 'queued' AND new.state = 'running' AND random() % 5 = 0 BEGIN SELECT RAISE(IGNORE); END"""


def break_claim(installation):
    on_postgres = installation.env["SCHEDAPP_DATABASE_URL"]
    installation.query(_BREAK_CLAIM_ON_POSTGRES if on_postgres else _BREAK_CLAIM_ON_SQLITE)


@contextmanager
def _frozen(process):
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


@contextmanager
def _stopped(server):
    server.stop()
    yield
    server.start()


def _address_of(server):
    """None unless it is listening, since its port may since have become another program's."""
    found = re.search(r"schedapp is at (\S+)/", server.log.read_text())
    return found[1] if found and server.returncode is None else None


def _kill_runners_of(worker):
    with suppress(psutil.NoSuchProcess):
        for runner in psutil.Process(worker.pid).children():
            runner.kill()


@contextmanager
def locked(installation):
    with closing(installation.connect()) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


class Parts:
    """Processes that are started one by one, by a subclass's `_start`. Each is known by its role and a number."""

    def __init__(self, installation, places):
        self._installation = installation
        self._processes = {place: self._start(*place) for place in places}

    def wait_for_heartbeats(self):
        pids = {(process.pid,) for (role, _), process in self._processes.items() if role != "web"}
        eventually(lambda: pids <= set(self._installation.query("SELECT pid FROM schedapp_process")), 180)

    def address(self):
        return _address_of(self._processes["web", 0])

    def strays(self):
        """Processes that ended without being killed."""
        self.revive()
        return [process for process in self._processes.values() if process.poll() is not None]

    def revive(self):
        """As a service manager would: a part that is started while the database is away says so and exits."""
        for place, process in self._processes.items():
            if process.poll() == 1 and process.log.read_text().startswith("Cannot open the database"):
                self._processes[place] = self._start(*place)

    @contextmanager
    def _runner_killed(self, role, n):
        _kill_runners_of(self._processes[role, n])
        yield

    @contextmanager
    def _killed(self, role, n, number=signal.SIGKILL):
        process = self._processes[role, n]
        if process.poll() is not None:
            yield  # Left for `revive` or `strays`.
            return
        process.send_signal(number)
        process.wait()
        yield
        self._processes[role, n] = self._start(role, n)

    def _frozen(self, role, n):
        return _frozen(self._processes[role, n])


class Fleet(Parts):
    """Three schedulers, three Celery workers and a web server. With `apart`, each has its own home."""

    def __init__(self, installation, postgres, redis, apart):
        self._redis, self._apart = redis, apart
        self._links = [Link(installation.env["SCHEDAPP_DATABASE_URL"]) for _ in range(3)]
        places = [(role, n) for role in ("scheduler", "worker") for n in range(3)]
        super().__init__(installation, [*places, ("web", 0)])
        self.wait_for_heartbeats()
        # By name: the victims, each with its fault. A victim suffers one fault at a time.
        self.faults = {
            f"{verb} a {role}": {(role, n): partial(fault, role, n) for n in range(3)}
            for role in ("scheduler", "worker")
            for verb, fault in (("kill", self._killed), ("freeze", self._frozen))
        } | {
            "restart a worker": {("worker", n): partial(self._killed, "worker", n, signal.SIGTERM) for n in range(3)},
            "partition a worker": {("worker", n): self._links[n].cut for n in range(3)},
            "kill a runner": {("worker", n): partial(self._runner_killed, "worker", n) for n in range(3)},
            "kill the web server": {("web", 0): partial(self._killed, "web", 0)},
            "flush the broker": {"broker": self._flushed},
            "freeze the broker": {"broker": redis.frozen},
            "restart the broker": {"broker": partial(_stopped, redis)},
            "restart PostgreSQL": {"database": partial(_stopped, postgres)},
        }

    def close(self):
        for link in self._links:
            link.close()

    def _start(self, role, n):
        home = {"SCHEDAPP_HOME": str(self._installation.folder / f"{role}-{n}")} if self._apart else {}
        if role == "web":
            return self._installation.start(role, "--port", 0, env=home)
        if role == "scheduler":
            return self._installation.start(role, env=home)
        return self._installation.start(
            role, "--slots", SLOTS, env=home | {"SCHEDAPP_DATABASE_URL": self._links[n].url}
        )

    @contextmanager
    def _flushed(self):
        self._redis.flush()
        yield


class OneMachine:
    """`schedapp up` on SQLite."""

    def __init__(self, installation):
        self._installation, self._up = installation, installation.up()
        self.faults = {
            f"{verb} the {part}": {"up": partial(fault, part)}
            for part in ("scheduler", "worker")
            for verb, fault in (("kill", self._killed), ("freeze", self._frozen))
        } | {
            "kill the web server": {"up": partial(self._killed, "web server")},
            "restart up": {"up": partial(self._stopped, signal.SIGTERM)},
            "hang up": {"up": partial(self._stopped, signal.SIGHUP)},
            "kill all of up": {"up": partial(self._stopped, signal.SIGKILL)},
            "kill the runner too": {"up": partial(self._stopped, signal.SIGKILL, runner_too=True)},
            "lock the database": {"up": partial(locked, installation)},
        }

    def close(self):
        """It holds nothing."""

    def revive(self):
        """`up` restarts its own parts."""

    def address(self):
        return _address_of(self._up)

    def strays(self):
        return [self._up] if self._up.poll() is not None else []

    @contextmanager
    def _killed(self, part):
        process = self._part(part)
        process.kill()
        process.wait()
        yield

    def _frozen(self, part):
        return _frozen(self._part(part))

    def _part(self, part):
        """Waits for it, if `up` is still starting it again."""
        children = psutil.Process(self._up.pid).children
        return eventually(lambda: [child for child in children() if child.pid == part_pid(self._up, part)])[0]

    @contextmanager
    def _stopped(self, number, runner_too=False):
        worker = self._part("worker")
        if runner_too:
            worker.suspend()
            _kill_runners_of(worker)
        os.killpg(self._up.pid, number)
        self._up.wait()
        yield
        self._up = self._installation.start("up", "--port", 0)
