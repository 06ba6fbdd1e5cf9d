"""Uses a released schedapp for a while, and saves its SQLite and PostgreSQL databases as SQL for the upgrade tests.

    python -m tests.release.record CHECKOUT_OF_THE_RELEASE tests/release/COMMIT

It needs PostgreSQL's programs and faketime. Never record a release again to make a test pass: users have its data.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import psutil

from tests.release.recorded import FOLDER, HOST, PASSWORD, SECRET
from tests.support.installation import Installation, eventually
from tests.support.receivers import Webhook
from tests.support.servers import Postgres, find_program

QUEUED = ("uses-secret", "stored-code", "lenient-script", "misleading-shebang")


def clock_in_the_past():
    """The recording is old from the start, so the tests show at once that they do not depend on its age."""
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    return {"LD_PRELOAD": library, "FAKETIME": "-700d", "FAKETIME_DONT_FAKE_MONOTONIC": "0"}


def set_up(old, webhook):
    """Returns a token that works and one that was revoked."""
    for role in ("admin", "viewer"):
        old.cli("users", "create", role, "--role", role, "--password-stdin", input=PASSWORD)
    old.cli("users", "invite", "invited", "--role", "editor")
    tokens = [old.cli("tokens", "create", "viewer", "--name", name).stdout for name in ("working", "revoked")]
    old.cli("tokens", "revoke", 2)
    old.cli("secrets", "set", "db-password", input=SECRET)
    old.cli("alerts", "set", "ops", "--label", "team=ops", "--url-stdin", input=webhook.url)
    old.cli("retention", "--log-days", 45)
    old.write("stored.py", "def double(n):\n    print('doubling', n)\n    return n * 2\n")
    old.deploy(Path(__file__).with_name("jobs.yaml").read_text())
    old.cli("jobs", "update", "report", "--set", "description=The daily report")
    old.cli("triggers", "pause", "report/paused")
    old.cli("maintenance", "start", "--until", "2h", "--label", "team=nobody", "--note", "new disks")
    return "".join(tokens)


def work_until_killed(old):
    up = old.up()
    for job in QUEUED:
        old.cli("run", job, "--wait")
    old.cli("run", "broken", "--wait", status=1)
    old.cli("backfill", "report/paused", "--from", "2024-03-01", "--to", "2024-03-03 12:00", "--wait")
    eventually(lambda: old.json("alerts", "list", "--state", "sent"))
    for job in ("awaits-retry", "awaits-file", "awaits-run", "killed"):
        run = old.json("run", job)
    eventually(lambda: old.cli("runs", "logs", run["id"]).stdout)
    eventually(lambda: old.query("SELECT count(*) FROM schedapp_attempt WHERE state = 'waiting'") == [(3,)])
    family = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]
    for process in family:
        process.suspend()  # So that none of them sees another die.
    for process in family:
        process.kill()
    for job in QUEUED:
        old.cli("run", job)


def dump(old):
    if url := old.env["SCHEDAPP_DATABASE_URL"]:
        command = [find_program("pg_dump", "usr/lib/postgresql/*/bin"), "--inserts", "--no-owner", url]
        # Comments, psql's own commands and session settings differ between versions of PostgreSQL.
        text = re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", subprocess.check_output(command, text=True))
    else:
        with closing(old.connect()) as connection:
            text = "\n".join(connection.iterdump()) + "\n"
    text = re.sub(rf"('|worker-|scheduler-){re.escape(socket.gethostname())}(?=['-])", rf"\1{HOST}", text)
    return text.replace(str(old.folder), FOLDER)


def record(checkout, target):
    clock, server = clock_in_the_past(), Postgres()
    server.env = clock
    with server, Webhook() as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        for name, url in (("sqlite", ""), ("postgres", server.new_database())):
            saved = target / name
            saved.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as scratch:
                env = clock | {"PYTHONPATH": str(checkout), "SCHEDAPP_DATABASE_URL": url, "LOGNAME": "operator"}
                with closing(Installation(Path(scratch), PYTHONDONTWRITEBYTECODE="1", **env)) as old:
                    where = [sys.executable, "-c", "import schedapp; print(schedapp.__file__)"]
                    assert subprocess.check_output(where, env=old.env, cwd=scratch).startswith(os.fsencode(checkout))
                    (saved / "tokens.txt").write_text(set_up(old, webhook))
                    work_until_killed(old)
                    (saved / "database.sql").write_text(dump(old))
                    shutil.copyfile(old.home / "secret.key", saved / "secret.key")


if __name__ == "__main__":
    record(*(Path(argument).resolve() for argument in sys.argv[1:]))
