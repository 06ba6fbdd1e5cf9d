"""`schedapp up` as a whole: starting, stopping, and dying."""

import os
import re
import signal
import socket
from datetime import datetime
from itertools import pairwise

import httpx
import psutil
import pytest

from tests.support.installation import Installation, eventually, part_pid
from tests.support.sites import EXECUTORS, is_gone


def test_a_first_start_prints_the_setup_link_and_runs_the_demo_and_the_watched_folder(tmp_path):
    installation = Installation(tmp_path)
    try:
        installation.write(
            "jobs/a.yaml", "jobs: [{name: watched, shell: touch ran, triggers: {name: t, cron: '@once'}}]"
        )
        up = installation.up("--demo", "--watch", "jobs")
        link = re.search(r"first administrator.*: (\S+)", up.log.read_text())[1]
        assert httpx.get(link, follow_redirects=True, trust_env=False, timeout=60).status_code == 200
        eventually((tmp_path / "jobs/ran").exists)
        started = "SELECT DISTINCT job_id FROM schedapp_run WHERE started_at IS NOT NULL"
        eventually(lambda: len(installation.query(started)) > 1)
    finally:
        installation.close()


@pytest.mark.once
def test_what_cannot_start_says_why(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in installation.cli("up", "--port", taken.getsockname()[1], status=1).stderr
    refusal = installation.cli("worker", env={"SCHEDAPP_BROKER_URL": "reddis://:hidden@127.0.0.1"}, status=1).stderr
    assert "SCHEDAPP_BROKER_URL must be" in refusal
    assert "hidden" not in refusal
    assert "queue" in installation.cli("worker", "--queue", "a/b", status=2).stderr


@pytest.mark.once
def test_celery_is_loaded_only_with_a_broker(installation):
    up = installation.up(env={"PYTHONPROFILEIMPORTTIME": "1"})
    eventually(lambda: installation.query("SELECT 1 FROM schedapp_process WHERE role = 'worker'"))
    imported = set(re.findall(r"\| +(\w+)", up.log.read_text()))
    assert "waitress" in imported
    assert not imported & {"celery", "kombu"}


@pytest.mark.parametrize("executor", EXECUTORS)
def test_dead_parts_are_restarted(open_site, executor):
    with open_site(executor) as site:
        up = site.up()
        for part in ("worker", "scheduler", "web server"):
            os.kill(part_pid(up, part), signal.SIGKILL)
        eventually(lambda: up.log.read_text().count("Started the web") == 2)
        name = site.deploy(shell="true", triggers=[{"name": "t", "cron": "@once"}])
        eventually(lambda: site.api("GET", f"runs?job={name}&state=succeeded")["items"])


@pytest.mark.parametrize(
    ("executor", "send", "number"), [("local", os.killpg, signal.SIGINT), ("celery", os.kill, signal.SIGTERM)]
)
def test_stopping_lets_jobs_end_within_the_grace_and_leaves_nothing_running(open_site, executor, send, number):
    with open_site(executor) as site:
        up = site.up("--grace", 4, "--slots", 2)
        until_told = f"until grep -q 'Waiting up to' {up.log}; do sleep 0.05; done"
        for shell in (f"echo ready; {until_told}", "echo ready; sleep 1000"):
            site.printed(site.start(shell=shell))
        site.start(shell="true")
        family = [child.pid for child in psutil.Process(up.pid).children(recursive=True)]
        send(up.pid, number)
        assert up.wait(60) == 0
        assert "Waiting up to 4 seconds for 2 running jobs" in up.log.read_text()
        states = site.installation.query("SELECT state FROM schedapp_attempt ORDER BY id")
        assert states == [("succeeded",), ("lost",), ("queued",)]
        assert site.installation.query("SELECT name FROM schedapp_process WHERE NOT stopped") == []
        eventually(lambda: all(map(is_gone, family)))
        assert "Traceback" not in up.log.read_text()


@pytest.mark.once
def test_the_parts_stop_when_up_alone_is_killed(installation):
    up = installation.up()
    parts = [part_pid(up, part) for part in ("web server", "scheduler", "worker")]
    up.kill()
    eventually(lambda: all(map(is_gone, parts)))


def test_killing_all_of_up_loses_no_record_and_doubles_no_run(open_site):
    with open_site("local") as site:
        up, evidence = site.up(), site.folder / "evidence"
        trigger = {"name": "t", "every": "1s", "overlap": "allow", "max_fires": 5}
        name = site.deploy(shell="echo $SCHEDAPP_SCHEDULED_FOR >> evidence", triggers=[trigger])
        interrupted = site.start(shell="echo $$; until [ -e go-on ]; do sleep 0.05; done")
        [pid] = site.printed(interrupted)
        eventually(evidence.exists)
        os.killpg(up.pid, signal.SIGKILL)
        site.up()
        (site.folder / "go-on").touch()
        assert (site.ended(interrupted)["states"], site.printed(interrupted)) == (["succeeded"], [pid])
        eventually(lambda: len(site.api("GET", f"runs?job={name}")["items"]) == 5)
        runs = [site.ended(run["id"]) for run in site.api("GET", f"runs?job={name}")["items"]]
        due = {datetime.fromisoformat(run["scheduled_for"]): run["states"] for run in runs}
        ran = list(map(datetime.fromisoformat, evidence.read_text().split()))
        assert [(later - earlier).seconds for earlier, later in pairwise(sorted(due))] == [1] * 4
        assert (sorted(ran), list(due.values())) == (sorted(due), [["succeeded"]] * 5)


@pytest.mark.once
def test_a_stop_reaches_a_part_that_has_only_just_been_forked(installation):
    code = """
        import os, signal, time
        from schedapp.cli.server.supervisor import supervise
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(15), after_in_child=lambda: time.sleep(0.3))
        supervise({"part": lambda: (time.sleep(20), print("It missed the stop."))}, stop_timeout=60)
    """
    assert installation.python(code) == ""
