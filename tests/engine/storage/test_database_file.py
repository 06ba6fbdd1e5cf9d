"""What SQLite's one file holds after a stop, and how large it gets."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.release.recorded import put_back
from tests.support.installation import eventually

pytestmark = pytest.mark.once

MB = 1_000_000
# Loaded by each process: the disk seems to have ROOM bytes for the database, beyond the 500 MB that are kept free.
SMALL_DISK = """
    import contextlib, os, pathlib, shutil

    def disk_usage(path, real=shutil.disk_usage):
        free = 500_000_000 + int(pathlib.Path(__file__).with_name("room").read_text())
        for file in pathlib.Path(os.environ["SCHEDAPP_HOME"]).glob("schedapp.db*"):
            with contextlib.suppress(FileNotFoundError):
                free -= file.stat().st_size
        return real(path)._replace(total=10**10, free=max(free, 0))

    shutil.disk_usage = disk_usage
"""


def size(installation):
    return (installation.home / "schedapp.db").stat().st_size


def await_end(installation, run_id, state="succeeded"):
    ended = f"SELECT state FROM schedapp_run WHERE id = {run_id} AND finished_at IS NOT NULL"
    assert eventually(lambda: installation.query(ended)) == [(state,)]


def runs_in_the_file_alone(installation):
    # By another process: closing the file in this one would drop the locks of its open connections.
    subprocess.run(["cp", installation.home / "schedapp.db", installation.folder], check=True)
    with closing(sqlite3.connect(installation.folder / "schedapp.db")) as copy:
        return [state for (state,) in copy.execute("SELECT state FROM schedapp_run ORDER BY id")]


def token_header(installation):
    installation.cli("users", "invite", "admin", "--role", "admin")
    return {"Authorization": f"Bearer {installation.cli('tokens', 'create', 'admin').stdout.strip()}"}


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    assert process.wait(60) == 0, process.log.read_text()


def test_after_each_clean_stop_the_file_alone_holds_everything(sqlite):
    sqlite.deploy("jobs: [{name: job, shell: 'true'}]")
    headers = token_header(sqlite)

    def states():
        return [state for (state,) in onlooker.execute("SELECT state FROM schedapp_run ORDER BY id")]

    def start_run(process):
        url = eventually(lambda: re.search(r"schedapp is at (\S+)/", process.log.read_text()))[1]
        httpx.post(f"{url}/api/v1/jobs/job/runs", json={}, headers=headers, trust_env=False, timeout=60)

    # While any other connection is open, SQLite itself leaves everything in the write-ahead log.
    with closing(sqlite.connect()) as onlooker:
        assert states() == []
        up = sqlite.up()
        start_run(up)
        eventually(lambda: states() == ["succeeded"])
        stop(up, signal.SIGINT)
        assert runs_in_the_file_alone(sqlite) == ["succeeded"]

        start_run(web := sqlite.serve("web", "--port", 0))
        stop(web)
        assert runs_in_the_file_alone(sqlite) == ["succeeded", "queued"]

        worker = sqlite.serve("worker")
        eventually(lambda: states() == ["succeeded"] * 2)
        stop(worker)
        assert runs_in_the_file_alone(sqlite) == ["succeeded"] * 2

        sqlite.cli("run", "job")
        assert runs_in_the_file_alone(sqlite) == ["succeeded", "succeeded", "queued"]

        sqlite.deploy("jobs: [{name: once, shell: 'true', triggers: [{name: t, cron: '@once'}]}]", name="once.yaml")
        scheduler = sqlite.serve("scheduler")
        eventually(lambda: len(states()) == 4)
        stop(scheduler)
        assert len(runs_in_the_file_alone(sqlite)) == 4
    stop(sqlite.up())
    assert [path.name for path in sqlite.home.glob("schedapp.db*")] == ["schedapp.db"]


@pytest.mark.parametrize("made_by", ["this version", "79bc7b4"])
def test_pruning_shrinks_the_file(sqlite, made_by):
    if made_by == "79bc7b4":
        shutil.rmtree(sqlite.home)
        put_back(Path(__file__).parents[2] / "release" / made_by, sqlite)
    sqlite.deploy("jobs: [{name: loud, shell: yes | head -c 20000000}]", name="loud.yaml")
    worker = sqlite.serve("worker")
    run_id = sqlite.json("run", "loud")["id"]
    await_end(sqlite, run_id)
    stop(worker)
    assert size(sqlite) > 20 * MB
    shrunk = sqlite.python("""
        from datetime import timedelta
        from schedapp.engine.access import SYSTEM
        from schedapp.engine.operations.run_now import start_run
        from schedapp.services.scheduler import Scheduler
        from schedapp.models import Job
        from schedapp.models.clock import current_time
        from schedapp.models.disk import database_file

        scheduler, now = Scheduler(), current_time() + timedelta(days=50)
        for _ in range(20):  # A job's last runs keep their logs.
            start_run(Job.objects.get(name="loud"), SYSTEM, now)
        for turn in range(130):
            scheduler.turn(now + timedelta(seconds=9 * turn))
        print(database_file().stat().st_size)
    """)
    assert int(shrunk) < MB


@pytest.fixture
def give_room(sqlite):
    folder = sqlite.write("disk/sitecustomize.py", SMALL_DISK).parent
    sqlite.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), sqlite.env.get("PYTHONPATH")]))

    def give_room(room):
        sqlite.write("disk/next", str(room)).replace(folder / "room")

    give_room(1000 * MB)
    return give_room


def test_the_oldest_logs_make_room_even_for_a_running_job_and_every_reader_is_told(sqlite, give_room):
    sqlite.deploy("""
        jobs:
          - {name: old, shell: yes old | head -c 3000000}
          - {name: recent, shell: yes recent | head -c 12000000}
          - {name: fast, shell: "yes $(seq -s, 99) | head -c 45000000; echo; echo last line; sleep 600"}
          - {name: later, shell: echo whole}
    """)
    headers = token_header(sqlite)
    up = sqlite.up()

    def log(run_id, suffix=""):
        [(attempt,)] = sqlite.query(f"SELECT id FROM schedapp_attempt WHERE run_id = {run_id}")
        url = f"{sqlite.url}/api/v1/attempts/{attempt}/log{suffix}"
        return httpx.get(url, headers=headers, trust_env=False, timeout=60)

    def finished(job):
        run_id = sqlite.json("run", job)["id"]
        await_end(sqlite, run_id)
        return run_id

    old, recent = finished("old"), finished("recent")
    assert log(old).json()["removed"] == "" and "disk" not in sqlite.cli("status").stderr
    give_room(18 * MB)
    gone = "Whatever it printed was removed because the disk was nearly full."
    eventually(lambda: log(old).json()["removed"] == gone)
    assert log(old, "/raw").text == f"[{gone}]\n" and gone in sqlite.cli("runs", "logs", old).stderr
    assert log(recent, "/raw").text.endswith("recent\nrecen")
    assert "The oldest logs are removed to keep 500 MB free" in sqlite.cli("status").stderr

    fast = sqlite.json("run", "fast")["id"]
    eventually(lambda: "last line" in sqlite.cli("runs", "logs", fast, "--search", "last").stdout)
    eventually(lambda: size(sqlite) < 18 * MB)
    eventually(lambda: log(recent).json()["removed"] == gone)
    eventually(lambda: re.match(r"\[The first [\d,]{10} bytes of this log were removed", log(fast, "/raw").text))
    assert log(finished("later"), "/raw").text == "whole\n"
    assert "oldest logs are being removed" in up.log.read_text()
    sqlite.cli("runs", "cancel", fast)
    await_end(sqlite, fast, "cancelled")


def test_logs_stay_while_a_reader_keeps_their_room_from_being_freed(sqlite, give_room):
    sqlite.deploy("jobs: [{name: job, shell: echo kept}]")
    sqlite.up()
    sqlite.cli("run", "job", "--wait")
    with closing(sqlite.connect()) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM schedapp_run").fetchall()
        sqlite.cli("run", "job", "--wait")
        give_room(0)
        sqlite.cli("run", "job", "--wait")
        assert sqlite.query("SELECT count(*) FROM schedapp_logchunk") == [(3,)]
    eventually(lambda: sqlite.query("SELECT count(*) FROM schedapp_logchunk") == [(0,)])


def test_a_large_database_keeps_ballast_to_drop_when_the_disk_is_suddenly_full(sqlite, give_room):
    sqlite.deploy("jobs: [{name: loud, shell: yes $(seq -s. 99) | head -c 35000000}]")
    sqlite.serve("worker")
    for _ in range(2):
        sqlite.cli("run", "loud")
    ballast = sqlite.home / "schedapp.db-ballast"
    eventually(ballast.exists)
    give_room(-500 * MB)
    eventually(lambda: not ballast.exists() and size(sqlite) < MB)
