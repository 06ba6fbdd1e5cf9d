"""Running installations, driven through their API as an administrator would, on either executor."""

import itertools
from contextlib import ExitStack, closing, contextmanager

import httpx
import psutil
import pytest

from tests.support.installation import copy_of, eventually, migrated
from tests.support.servers import Redis, running

EXECUTORS = ["local", "celery"]
_ISSUE_TOKEN = """
    from schedapp.engine.access import SYSTEM
    from schedapp.engine.accounts.users import create_token, create_user
    from schedapp.models.clock import current_time as now
    print(create_token(create_user("admin", "admin", "plum-orbit-4-window", SYSTEM, now()), SYSTEM, now()))
"""
_numbers = itertools.count(1)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Site:
    def __init__(self, installation, token, broker=None):
        self.installation, self.folder, self.broker = installation, installation.folder, broker
        self._client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=90, trust_env=False)

    def up(self, *options, **keywords):
        self.process = self.installation.up(*options, **keywords)
        return self.process

    def elsewhere(self, *arguments, env=None):
        """Start a command as on another machine, which shares only the database, the broker and the key."""
        key = (self.installation.home / "secret.key").read_text().strip()
        own = {"SCHEDAPP_HOME": str(self.folder / f"home-{next(_numbers)}"), "SCHEDAPP_SECRET_KEY": key}
        return self.installation.serve(*arguments, env=own | (env or {}))

    def await_beat(self, *processes):
        for process in processes:
            statement = f"SELECT 1 FROM schedapp_process WHERE pid = {process.pid}"
            eventually(lambda: process.poll() is not None or self.installation.query(statement), 90)  # noqa: B023
            assert process.poll() is None, process.log.read_text()

    def request(self, method, path, body=None):
        reply = self._client.request(method, f"{self.installation.url}{path}", json=body)
        assert reply.is_success, reply.text[:300]
        return reply

    def api(self, method, path, body=None):
        return self.request(method, f"/api/v1/{path}", body).json()

    def deploy(self, pools=(), **job):
        """Deploy a job as if from a file in `folder`, and return its name."""
        job = {"name": f"job-{next(_numbers)}"} | job
        definitions = {"jobs": [job], "pools": pools}
        file = {"source": job["name"], "definitions": definitions, "folder": str(self.folder)}
        self.api("POST", "deploy", {"files": [file], "confirmed": True})
        return job["name"]

    def start_job(self, name):
        return self.api("POST", f"jobs/{name}/runs", {})["id"]

    def start(self, **job):
        return self.start_job(self.deploy(**job))

    def run(self, **job):
        return self.ended(self.start(**job))

    def show(self, run_id):
        return self.api("GET", f"runs/{run_id}")

    def cancel(self, run_id):
        self.api("POST", f"runs/{run_id}/cancel")

    def give_up_overdue(self):
        """What the scheduler does once the deadlines of all running attempts have passed."""
        self.installation.query("UPDATE schedapp_attempt SET give_up_at = 0 WHERE state = 'running'")
        self.installation.python("""
            from schedapp.engine.execution.recover import recover_expired
            from schedapp.models.clock import current_time
            recover_expired(current_time())
        """)

    def ended(self, run_id):
        """The run once it is over, with its last attempt's `log` and `output`, and the `states` of all its attempts."""
        run = eventually(lambda: (found := self.show(run_id))["finished_at"] and found, 90)
        states = [attempt["state"] for attempt in run["attempts"]]
        return run | {"log": self.log(run_id), "output": run["attempts"][-1]["output"], "states": states}

    def log(self, run_id):
        return self.request("GET", f"/api/v1/attempts/{self.show(run_id)['attempts'][-1]['id']}/log/raw").content

    def printed(self, run_id, lines=1):
        """The words that a run has printed, once there are that many lines."""
        return eventually(lambda: (log := self.log(run_id)).count(b"\n") >= lines and log, 90).decode().split()

    def close(self):
        self._client.close()


@pytest.fixture(scope="session")
def open_site(request, tmp_path_factory, template_installation):
    """`with open_site("celery") as site:` gives one on which nothing runs yet. Celery's is on PostgreSQL and Redis."""
    templates = {}

    def template_for(executor):
        if executor not in templates:
            folder = tmp_path_factory.mktemp("template")
            if executor == "celery":
                made = migrated(folder, SCHEDAPP_DATABASE_URL=request.getfixturevalue("postgres").new_database())
            else:
                made = kept.enter_context(copy_of(template_installation, folder))
            templates[executor] = made, made.python(_ISSUE_TOKEN).strip()
        return templates[executor]

    @contextmanager
    def opened(executor, broker=Redis, **env):
        template, token = template_for(executor)
        with ExitStack() as stack:
            server = stack.enter_context(running(broker())) if executor == "celery" and broker else None
            env |= {"SCHEDAPP_BROKER_URL": server.url} if server else {}
            installation = stack.enter_context(copy_of(template, tmp_path_factory.mktemp("site"), **env))
            yield stack.enter_context(closing(Site(installation, token, server)))

    with ExitStack() as kept:
        yield opened


@pytest.fixture(scope="module", params=EXECUTORS)
def site(request, open_site):
    """`schedapp up`, shared by a module's tests, once on each executor."""
    with open_site(request.param, SERVER_PASSWORD="kept-from-jobs") as opened:
        opened.up()
        yield opened
        assert "Traceback" not in opened.process.log.read_text()
