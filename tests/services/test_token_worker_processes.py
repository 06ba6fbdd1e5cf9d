"""A token worker and its server as real processes, with nothing between them but HTTP."""

import signal
from contextlib import closing

import httpx
import pytest

from tests.support.installation import eventually
from tests.support.network import Link
from tests.support.servers import free_port
from tests.support.sites import is_gone

pytestmark = pytest.mark.once
SET_UP = """
from schedapp.engine.access import SYSTEM, User
from schedapp.engine.accounts.users import create_token
from schedapp.engine.secrets.store import set_secret
from schedapp.models.clock import current_time
set_secret("password", "hunter2-hunter2", SYSTEM, current_time())
print(create_token(User.objects.create(username="admin", is_superuser=True), SYSTEM, current_time()))
"""
JOBS = """
jobs:
  - name: long
    queue: db
    secrets: {PASSWORD: password}
    shell: echo once >> ran; echo "$PASSWORD"; until [ -e go-on ]; do sleep 0.05; done; echo last
  - {name: hang, queue: db, shell: "echo $$ > pid; exec sleep 1000"}
"""


def test_a_job_outlives_its_worker_its_server_and_a_cut_and_revoking_ends_the_next(installation, tmp_path):
    up = installation.up("--port", port := free_port())
    url, user = installation.url, installation.python(SET_UP).strip()
    api = httpx.Client(base_url=f"{url}/api/v1/", headers={"Authorization": f"Bearer {user}"}, timeout=60)
    installation.deploy(JOBS)
    token = installation.cli("workers", "add", "db-1", "--queue", "db").stdout.strip()

    def start(job):
        return api.post(f"jobs/{job}/runs", json={}).raise_for_status().json()["id"]

    def state(run):
        return api.get(f"runs/{run}").json()["state"]

    with closing(api), closing(Link(f"{url}/")) as link:
        far = {"SCHEDAPP_URL": link.url, "SCHEDAPP_TOKEN": token, "SCHEDAPP_HOME": str(tmp_path / "far")}
        first = installation.start("worker", env=far | {"SCHEDAPP_DATABASE_URL": ""})
        run = start("long")
        eventually((tmp_path / "ran").exists)
        first.kill()
        up.send_signal(signal.SIGTERM)
        up.wait(60)
        second = installation.start("worker", env=far | {"SCHEDAPP_DATABASE_URL": ""})
        installation.up("--port", port)
        eventually(lambda: "Adopted from an earlier worker: long" in second.log.read_text())
        with link.cut():
            (tmp_path / "go-on").touch()
            assert state(run) == "running"
        eventually(lambda: state(run) == "succeeded")
        chunks = installation.query("SELECT data FROM schedapp_logchunk ORDER BY position")
        assert (b"".join(data for (data,) in chunks), (tmp_path / "ran").read_text()) == (b"***\nlast\n", "once\n")

        cancelled = start("hang")
        eventually((tmp_path / "pid").exists)
        api.post(f"runs/{cancelled}/cancel", json={}).raise_for_status()
        eventually(lambda: state(cancelled) == "cancelled")

        (tmp_path / "pid").unlink()
        start("hang")
        pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
        assert api.delete("workers/db-1").json()["running"] == 1
        assert (second.wait(60), "token was revoked" in second.log.read_text()) == (1, True)
        eventually(lambda: is_gone(int(pid)))
    assert [path.name for path in (tmp_path / "far").iterdir()] == ["workers"]  # No database, and no key.
