import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import httpx
import pytest

from tests.support.installation import Installation, eventually
from tests.support.servers import find_program

pytestmark = pytest.mark.once

JOBS = """
jobs:
  - {name: often, shell: echo $SCHEDAPP_SCHEDULED_FOR >> ran.txt, triggers: [{name: t, every: 1, missed: all}]}
  - name: slow
    shell: echo started >> slow.txt; sleep 1000
    labels: {team: ops}
    alerts: [pager]
    retries: 3
    retry_delay: 0
    triggers: [{name: t, cron: "@once"}]
"""


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def has_no_repeats(items):
    return len(set(items)) == len(items)


def execute(installation, statement):
    with closing(sqlite3.connect(installation.home / "schedapp.db", timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def test_a_backup_taken_while_running_restores_into_a_pause_and_repeats_nothing(sqlite, tmp_path):
    up = sqlite.up()
    sqlite.deploy(JOBS)
    eventually(lambda: lines(tmp_path / "slow.txt") and lines(tmp_path / "ran.txt"))
    assert "key is needed" in sqlite.cli("backup", "copy.db").stdout
    assert (tmp_path / "copy.db").stat().st_mode & 0o077 == 0
    assert "stop it first" in sqlite.cli("restore", "copy.db", status=2).stderr
    up.terminate()
    up.wait()

    assert "is kept as" in sqlite.cli("restore", "copy.db").stdout
    ran, started = lines(tmp_path / "ran.txt"), lines(tmp_path / "slow.txt")  # Only now, as jobs outlive their worker.
    assert execute(sqlite, "SELECT name, value FROM schedapp_reference, schedapp_joblabel") == [("pager", "ops")]
    sqlite.up()
    eventually(lambda: execute(sqlite, "SELECT 1 FROM schedapp_run WHERE cause = 'maintenance' AND count > 1"))
    assert (lines(tmp_path / "ran.txt"), lines(tmp_path / "slow.txt")) == (ran, started)
    assert execute(sqlite, "SELECT state FROM schedapp_attempt WHERE finished_at IS NULL") == []
    assert ("lost",) in execute(sqlite, "SELECT state FROM schedapp_attempt")

    execute(sqlite, """UPDATE schedapp_pause SET "end" = (strftime('%s') + 1) * 1000000""")
    eventually(lambda: len(lines(tmp_path / "ran.txt")) > len(ran))
    assert has_no_repeats(lines(tmp_path / "ran.txt"))


def test_a_postgres_dump_is_held_once_however_it_is_first_opened(open_site, postgres):
    def pg(program, *arguments):
        subprocess.run([find_program(program, "usr/lib/postgresql/*/bin"), *arguments], check=True)

    def held(installation):
        pauses = installation.query('SELECT cause FROM schedapp_pause WHERE "end" IS NULL')
        return pauses, installation.query("SELECT state FROM schedapp_attempt")

    with open_site("celery", broker=None) as site:
        original, dump = site.installation, site.folder / "dump"
        original.deploy(JOBS)
        original.cli("run", "slow")
        pg("pg_dump", "--format=custom", "--file", dump, original.env["SCHEDAPP_DATABASE_URL"])
        restored = Installation(site.folder, SCHEDAPP_DATABASE_URL=postgres.new_database())
        assert "is empty" in restored.cli("restore", "--in-place", "--yes", status=2).stderr
        pg("pg_restore", "--dbname", restored.env["SCHEDAPP_DATABASE_URL"], dump)
        restored.cli("jobs", "list")
        assert held(restored) == ([("maintenance",)], [("lost",)])
        restored.cli("restore", "--in-place", "--yes")
        assert held(restored) == ([("maintenance",)], [("lost",)])

        # As after a restore from a snapshot, which nothing in the database shows.
        assert held(original) == ([], [("queued",)])
        original.cli("restore", "--in-place", "--yes")
        assert held(original) == held(restored)


def test_restoring_checks_the_file_and_the_key_and_replaces_a_damaged_database(sqlite, tmp_path):
    sqlite.deploy("jobs: [{name: job, shell: 'true'}]")
    sqlite.cli("backup", "copy.db")
    assert "already exists" in sqlite.cli("backup", "copy.db", status=2).stderr
    assert "damaged" in sqlite.cli("restore", "jobs.yaml", status=2).stderr
    assert (
        "another secret key" in sqlite.cli("restore", "copy.db", status=2, env={"SCHEDAPP_SECRET_KEY": "x" * 60}).stderr
    )
    for leftover in sqlite.home.glob("schedapp.db-*"):
        leftover.unlink()
    (sqlite.home / "schedapp.db").write_bytes(b"rubbish" * 1000)
    sqlite.cli("restore", "copy.db")
    assert [job["name"] for job in sqlite.json("jobs", "list")] == ["job"]


def test_migrating_takes_a_backup_first_and_older_code_refuses_a_newer_database(sqlite):
    assert not (sqlite.home / "backups").exists()
    execute(sqlite, "DROP TABLE django_session")
    execute(sqlite, "DELETE FROM django_migrations WHERE app = 'sessions'")
    sqlite.cli("jobs", "list")
    assert len(list(sqlite.home.glob("backups/before-upgrade-*.db"))) == 1
    execute(
        sqlite, "INSERT INTO django_migrations (app, name, applied) VALUES ('schedapp', '9999_later', '2030-01-01')"
    )
    assert "newer schedapp" in sqlite.cli("jobs", "list", status=1).stderr


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "home"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_work_with_a_clear_message_and_corrupts_nothing(small_disk, sqlite, tmp_path):
    up = sqlite.up()
    sqlite.deploy("jobs: [{name: job, shell: echo $SCHEDAPP_RUN_ID >> ran.txt, triggers: [{name: t, every: 1}]}]")
    eventually(lambda: lines(tmp_path / "ran.txt"))
    filler = small_disk / "filler"

    def fill():
        """Again and again, since a worker gives back the room of each result that it has stored."""
        with pytest.raises(OSError), open("/dev/zero", "rb") as zeros, filler.open("ab", buffering=0) as file:  # noqa: PTH123
            shutil.copyfileobj(zeros, file)

    eventually(lambda: fill() or "disk is full" in up.log.read_text())
    eventually(lambda: fill() or "disk is full" in sqlite.cli("run", "job", status=None).stderr)
    before = len(lines(tmp_path / "ran.txt"))
    filler.unlink()
    eventually(lambda: len(lines(tmp_path / "ran.txt")) > before + 1)
    eventually(lambda: httpx.get(f"{sqlite.url}/healthz", trust_env=False, timeout=60).status_code == 200)
    assert execute(sqlite, "PRAGMA integrity_check") == [("ok",)]
    assert has_no_repeats(lines(tmp_path / "ran.txt"))
