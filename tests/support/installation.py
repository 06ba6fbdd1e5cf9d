"""A real installation in a scratch home: the CLI and `schedapp up` as separate processes."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from textwrap import dedent

import httpx
import pytest

from schedapp.runner.control import send_order
from tests.support.servers import drop_database, new_database

# Under `nohup`, commands would inherit an ignored SIGHUP, and outlive the hang-ups that tests send. A handler is not
# inherited.
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

POSTGRES_URL = os.environ.get("SCHEDAPP_TEST_DATABASE_URL")
# What each server prints once it has started. The worker is the last part that `up` starts.
_READY = {
    "up": "Started the worker",
    "web": "schedapp is at",
    "scheduler": "The scheduler is starting",
    "worker": "The worker is starting",
}


def eventually(check, seconds=45):
    """Wait for real processes to get somewhere. Returns what `check` returned."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return found


def part_pid(up, part):
    """The latest `web server`, `scheduler` or `worker` that a running `up` has started."""
    return int(eventually(lambda: re.findall(rf"Started the {part} \(pid (\d+)", up.log.read_text()))[-1])


class Installation:
    """Under `--postgres` it gets a database of its own there. `SCHEDAPP_DATABASE_URL=""` keeps it on SQLite."""

    def __init__(self, folder: Path, **env):
        self.folder, self.home = folder, folder / "home"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SCHEDAPP_", "DJANGO_"))}
        self.env = inherited | {"SCHEDAPP_HOME": str(self.home), "COLUMNS": "200"} | env
        if POSTGRES_URL and "SCHEDAPP_DATABASE_URL" not in env:
            self.env["SCHEDAPP_DATABASE_URL"] = new_database(POSTGRES_URL)
        self.command = [sys.executable, "-m", "schedapp"]
        self.processes = []
        self.url = None

    def cli(self, *arguments, status=0, input=None, env=None):
        """Run a command to its end. `status=None` accepts any."""
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env | (env or {}), cwd=self.folder, input=input, capture_output=True, text=True
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr or "--wait" in arguments, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def python(self, code):
        """Run code that has Django set up on this installation. Returns what it printed."""
        code = f"from schedapp.cli.local import open_installation; open_installation()\n{dedent(code)}"
        done = subprocess.run([sys.executable, "-c", code], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def connect(self):
        """A plain connection to its database, for a `closing` block."""
        if url := self.env.get("SCHEDAPP_DATABASE_URL"):
            import psycopg

            return psycopg.connect(url, autocommit=True)
        connection = sqlite3.connect(self.home / "schedapp.db", timeout=60, isolation_level=None)
        connection.execute("PRAGMA reverse_unordered_selects = ON")  # See row_order.py.
        return connection

    def query(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def deploy(self, text, *options, name="jobs.yaml"):
        return self.cli("deploy", "-f", self.write(name, text), *options)

    def start(self, *arguments, env=None):
        """Start a command in its own process group. What it prints is in the file `process.log`."""
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("w") as output:
            command = [*self.command, *map(str, arguments)]
            process = subprocess.Popen(
                command,
                env=self.env | (env or {}),
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def serve(self, command, *options, env=None):
        """Start a server, and wait until it says that it has started."""
        process = self.start(command, *options, env=env)
        eventually(lambda: process.poll() is not None or _READY[command] in process.log.read_text(), 90)
        assert process.poll() is None, process.log.read_text()
        return process

    def up(self, *options, env=None):
        """Start `up` on a free port, and wait until it is healthy. Its address is then in `url`."""
        process = self.start("up", "--port", 0, *options, env=env)

        def is_healthy():
            assert process.poll() is None, process.log.read_text()
            if found := re.search(r"schedapp is at (\S+)/", process.log.read_text()):
                self.url = found[1]
                return httpx.get(f"{self.url}/healthz", timeout=60, trust_env=False).status_code == 200
            return False

        eventually(is_healthy, 90)
        return process

    def close(self):
        """End whatever still runs. It is a fault if a process has failed, and the test never waited for it."""
        # Once a process has been waited for, its pid may be another's.
        remaining = [process for process in self.processes if process.returncode is None]
        for process in remaining:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        failed = [process.args for process in remaining if process.wait() > 0]
        for log in sorted(self.folder.glob("process-*.log")):  # Shown only if the test fails.
            print(log.name, log.read_text(errors="replace")[-3000:], sep="\n")
        # Runners outlive their workers.
        for spool in (*self.folder.glob("*/spool/*"), *self.folder.glob("*/workers/*/spool/*")):
            send_order(str(spool), deadline=0)
        assert not failed, f"These failed unnoticed: {failed}"


def migrated(folder, **env):
    made = Installation(folder, **env)
    made.python("")
    return made


@contextmanager
def copy_of(template, folder, **env):
    url = template.env.get("SCHEDAPP_DATABASE_URL", "")
    url = url and new_database(url, copy=True)
    made = Installation(folder, SCHEDAPP_DATABASE_URL=url, **env)
    shutil.copytree(template.home, made.home, dirs_exist_ok=True)
    try:
        yield made
    finally:
        made.close()
        if url:
            drop_database(url)


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return migrated(tmp_path_factory.mktemp("migrated"), SCHEDAPP_DATABASE_URL="")


@pytest.fixture(scope="session")
def template_installation(request, tmp_path_factory):
    if POSTGRES_URL:
        return migrated(tmp_path_factory.mktemp("migrated"))
    return request.getfixturevalue("sqlite_template")


@pytest.fixture
def sqlite(tmp_path, sqlite_template):
    """Like `installation`, but on SQLite whatever the other tests use."""
    with copy_of(sqlite_template, tmp_path) as made:
        yield made


@pytest.fixture
def installation(tmp_path, template_installation):
    """Already migrated, to save time. For a first start, make an `Installation` of an empty folder."""
    with copy_of(template_installation, tmp_path) as made:
        yield made
