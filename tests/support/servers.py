"""Real servers on loopback, each in a scratch folder. The benchmarks use them too.

`with Postgres() as server:` starts one and removes it afterwards; `stop`, `start` and `frozen` make outages.
The test settings import this before pytest can instrument it: PYTEST_DONT_REWRITE
"""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest


class NotInstalled(Exception):
    pass


def find_program(name, *patterns):
    """From PATH, or else from where Debian keeps it."""
    folders = [str(folder) for pattern in patterns for folder in sorted(Path("/").glob(pattern), reverse=True)]
    if found := shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"], "/usr/sbin"])):
        return found
    raise NotInstalled(f"{name} is not installed")


def free_port():
    """Below the range that the system gives to clients, so that none takes it while its server is down."""
    while True:
        port = 15_000 + secrets.randbelow(15_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Server:
    stop_signal = signal.SIGTERM
    refuses_root = False

    def __init__(self):
        self.port, self.process, self.env = free_port(), None, {}
        self._account = {}
        if self.refuses_root and os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def prepare(self):
        """Fill the folder, and return the command."""
        raise NotImplementedError

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=5):
            return True
        return False

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"schedapp-{type(self).__name__.lower()}-"))
        try:
            if self._account:
                os.chown(self.folder, self._account["user"], self._account["group"])
            self.command = self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, command):
        with (self.folder / "server.log").open("a") as log:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C.UTF-8"} | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._account,
            )

    def start(self):
        self.process, deadline = self.spawn(self.command), time.monotonic() + 200
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.command[0]} did not start:\n{(self.folder / 'server.log').read_text()}")
            time.sleep(0.02)

    def stop(self):
        """Abruptly, as in a crash."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers."""
        leader = psutil.Process(self.process.pid)
        leader.suspend()
        family = [leader, *leader.children(recursive=True)]
        try:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.resume()


class Postgres(Server):
    """Commits reach the disk only if `durable`; either way they survive `stop`."""

    stop_signal = signal.SIGQUIT
    refuses_root = True

    def __init__(self, durable=False):
        super().__init__()
        self.durable = durable
        self.url = f"postgres://schedapp@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        programs = Path(find_program("initdb", "usr/lib/postgresql/*/bin")).resolve().parent
        if self.spawn([programs / "initdb", "data", "-U", "schedapp", "-A", "trust", "-E", "UTF8", "-N"]).wait():
            raise RuntimeError((self.folder / "server.log").read_text())
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-N", 300]
        return command if self.durable else [*command, "-F"]

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def new_database(self):
        return new_database(self.url)


def new_database(url, copy=False):
    """The URL of a new database on the same server as `url`: empty, or a copy of that one."""
    import psycopg

    (server, _, existing), name = url.rpartition("/"), f"schedapp_{secrets.token_hex(6)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {existing if copy else 'template0'}")
        # Until then, a crash would set the copy's sequences back to the template's.
        connection.execute("CHECKPOINT")
    return f"{server}/{name}"


def drop_database(url):
    import psycopg

    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


class PgBouncer(Server):
    """In transaction mode, with fewer connections to the server than it has clients."""

    refuses_root = True

    def __init__(self, database_url):
        super().__init__()
        server, _, name = database_url.rpartition("/")
        self._behind = server.rpartition(":")[2]
        self.url = f"postgres://schedapp@127.0.0.1:{self.port}/{name}"

    def prepare(self):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._behind} user=schedapp\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        return [find_program("pgbouncer"), "pgbouncer.ini"]


class Redis(Server):
    """Keeps nothing on disk, so a restart loses every message."""

    stop_signal = signal.SIGKILL

    def prepare(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"
        return [find_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)

    def flush(self):
        with self.client() as client:
            client.flushall()


class RabbitMQ(Server):
    stop_signal = signal.SIGKILL
    _port_mapper = None

    def prepare(self):
        program, mapper_port = find_program("rabbitmq-server", "usr/lib/rabbitmq/bin"), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        # Left to itself, Erlang would start a port mapper that listens everywhere and outlives the server.
        self._port_mapper = self.spawn([find_program("epmd"), "-address", "127.0.0.1", "-port", mapper_port])
        self.env = {
            "ERL_EPMD_PORT": str(mapper_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "schedapp@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(self.port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_LOGS": "-",
        } | {
            f"RABBITMQ_{name}": str(self.folder / name.lower())
            for name in ("MNESIA_BASE", "LOG_BASE", "CONFIG_FILE", "CONF_ENV_FILE", "ENABLED_PLUGINS_FILE")
        }
        return [program]

    def __exit__(self, *_):
        if self._port_mapper:
            self._port_mapper.kill()
            self._port_mapper.wait()
        super().__exit__()


@contextmanager
def running(server):
    """The started server, or a skip where its program is absent."""
    try:
        server.__enter__()
    except NotInstalled as error:
        pytest.skip(str(error))
    try:
        yield server
    finally:
        server.__exit__()


def pytest_addoption(parser):
    # tests/settings.py acts on it, since Django is set up before options are parsed.
    parser.addoption("--postgres", action="store_true", help="Use a PostgreSQL that the tests start, not SQLite.")


@pytest.fixture(scope="session")
def postgres():
    """Shared, and never the one behind `--postgres`. A test may stop it, if it starts it again."""
    with running(Postgres()) as server:
        yield server


@pytest.fixture
def redis_server():
    with running(Redis()) as server:
        yield server


@pytest.fixture
def rabbitmq():
    with running(RabbitMQ()) as server:
        yield server
