"""Each scheduler, started as its users would start it, in a scratch folder and on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.servers import free_port

PEERS = Path(__file__).with_name("peers")
SLOTS = 32  # As many as `schedapp up` has by default.


def wait_until(check, seconds=300, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (found := check()) and time.monotonic() < deadline:
        time.sleep(pause)
    return found


def answers(url):
    with suppress(httpx.HTTPError):
        return _CLIENT.get(url).status_code == 200
    return False


_CLIENT = httpx.Client(trust_env=False, timeout=120)


class Contender:
    """`triggers` maps each name to the instant at which it is next due; it is due daily at that time."""

    name = ""
    set_up_seconds = (3, 0.002)  # Fixed, and for each trigger: a first guess at how far ahead to put a due time.

    def __init__(self, postgres=None, redis=None, slots=SLOTS):
        self.postgres, self.redis, self.slots = postgres, redis, slots

    def __enter__(self):
        self.folder, self.processes, self.port = Path(tempfile.mkdtemp(prefix="schedapp-speed-")), [], free_port()
        self.evidence = self.folder / "evidence.txt"
        self.evidence.touch()
        self.database = self.postgres and self.postgres.new_database()
        self.env = {name: os.environ[name] for name in ("PATH", "HOME")} | {"C_FORCE_ROOT": "1"}
        shutil.copytree(PEERS, self.folder, dirs_exist_ok=True)
        if self.redis:
            self.redis.flush()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.folder, ignore_errors=True)  # A runner may be removing its own files.

    def command(self, *arguments):
        return [sys.executable, *map(str, arguments)]

    def run(self, *arguments, **options):
        return subprocess.check_output(self.command(*arguments), cwd=self.folder, env=self.env, text=True, **options)

    def spawn(self, *arguments):
        with (self.folder / "server.log").open("a") as log:
            options = {"cwd": self.folder, "env": self.env, "stdout": log, "stderr": log, "start_new_session": True}
            self.processes.append(subprocess.Popen(self.command(*arguments), **options))

    def stop(self, number=signal.SIGTERM):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
            process.wait()
        self.processes.clear()

    def family(self):
        leaders = [psutil.Process(process.pid) for process in self.processes]
        return [member for leader in leaders for member in [leader, *leader.children(recursive=True)]]

    def starts(self):
        return {name: float(at) for name, at in map(str.split, self.evidence.read_text().splitlines())}

    def expect(self, check):
        if (
            not wait_until(lambda: check() or any(process.poll() is not None for process in self.processes))
            or not check()
        ):
            raise RuntimeError(f"{self.name} did not start:\n{(self.folder / 'server.log').read_text()[-3000:]}")

    def write_plan(self, triggers):
        database = self.database.replace("postgres:", "postgresql+psycopg:") if self.database else "sqlite:///jobs.db"
        plan = {"triggers": triggers, "evidence": str(self.evidence), "slots": self.slots, "database": database}
        (self.folder / "plan.json").write_text(json.dumps(plan | {"broker": self.redis and self.redis.url}))


class Schedapp(Contender):
    name = "schedapp"
    set_up_seconds = (6, 0.001)
    reuse = True  # Its peers run every job in processes that they keep, too.

    def start(self, triggers, more_jobs=()):
        self.env["SCHEDAPP_HOME"] = str(self.folder / "home")
        self.env |= {"SCHEDAPP_DATABASE_URL": self.database} if self.database else {}
        self.env |= {"SCHEDAPP_BROKER_URL": self.redis.url} if self.redis else {}
        self.up()
        jobs = [
            {
                "name": name,
                **self.work(name),
                "triggers": [{"name": "daily", "cron": f"{due % 60} {due // 60 % 60} {due // 3600 % 24} * * ?"}],
            }
            for name, due in triggers.items()
        ]
        (self.folder / "jobs.json").write_text(json.dumps({"jobs": [*jobs, *more_jobs]}))
        self.run("-m", "schedapp", "deploy", "-f", "jobs.json", "--yes")

    def work(self, name):
        return {"python": "bench_job:record", "reuse": self.reuse, "inputs": {"name": name, "path": str(self.evidence)}}

    def up(self):
        self.url = f"http://127.0.0.1:{self.port}"
        self.spawn("-m", "schedapp", "up", "--port", self.port, "--slots", self.slots)
        self.expect(lambda: answers(f"{self.url}/healthz") and answers(f"{self.url}/login/"))

    def api(self):
        if not hasattr(self, "_api"):
            self.run(
                "-m", "schedapp", "users", "create", "admin", "--role", "admin", "--password-stdin", input=PASSWORD
            )
            token = self.run("-m", "schedapp", "tokens", "create", "admin").strip()
            headers = {"Authorization": f"Bearer {token}"}
            self._api = httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, trust_env=False, timeout=120)
        return self._api

    def make_due(self, name):
        """Edit a trigger so that it is due at once. Returns when that was asked."""
        api, asked = self.api(), time.time()
        api.put(f"jobs/{name}/triggers/daily", json={"name": "daily", "cron": "@once"}).raise_for_status()
        return asked


class SchedappByDefault(Schedapp):
    name = "schedapp with a process for each"
    reuse = False


PASSWORD = "only for the benchmark"


class APScheduler(Contender):
    name = "APScheduler"
    script = "run_apscheduler.py"

    def start(self, triggers):
        self.write_plan(triggers)
        self.spawn(self.script)
        self.expect((self.folder / "ready").exists)


class Dbos(APScheduler):
    name = "DBOS"
    script = "run_dbos.py"
    set_up_seconds = (40, 0.005)  # It looks for new schedules only every 30 seconds.


class Beat(Contender):
    name = "django-celery-beat"
    set_up_seconds = (20, 0.003)

    def start(self, triggers):
        self.write_plan(triggers)
        self.run("beat_app.py", "install")
        self.spawn("-m", "celery", "-A", "beat_app", "worker", "--concurrency", self.slots, "--loglevel", "ERROR")
        self.spawn("-m", "celery", "-A", "beat_app", "beat", "--loglevel", "ERROR")
        self.spawn("beat_app.py", "admin", self.port)
        self.expect(lambda: (self.folder / "ready").exists() and answers(f"http://127.0.0.1:{self.port}/admin/login/"))

    def make_due(self, name):
        return float(self.run("beat_app.py", "edit", name))
