"""Schedulers and workers that share only a database and a broker."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
from celery import Celery

from tests.support.installation import eventually, part_pid
from tests.support.servers import PgBouncer, RabbitMQ, running
from tests.support.sites import is_gone

pytestmark = pytest.mark.once

FIRST_ATTEMPT_HANGS = 'test "$SCHEDAPP_ATTEMPT" = 2 || { echo $$; exec sleep 1000; }'
WAITS = "echo ready; until [ -e go-on-$SCHEDAPP_RUN_ID ]; do sleep 0.05; done; echo done"


@pytest.fixture(scope="module")
def fleet(open_site):
    with open_site("celery") as site:
        site.up("--queue", "*")
        yield site


def celery(site, *arguments):
    command = [sys.executable, "-m", "celery", "--broker", site.broker.url, *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def worker_pid(attempt):
    return int(attempt["worker"].split("-")[-2])


def await_next_beat(fleet):
    """Before each, the worker of `up` learns which queues have workers of their own. One may be under way already."""
    beats, seen = f"SELECT seen_at FROM schedapp_process WHERE pid = {part_pid(fleet.process, 'worker')}", set()
    eventually(lambda: seen.update(fleet.installation.query(beats)) or len(seen) > 2)


def commands_sent(site, name):
    with site.broker.client() as client:
        return client.info("commandstats").get(f"cmdstat_{name}", {"calls": 0})["calls"]


def test_queues_route_to_their_workers_and_spot_workers_take_only_what_allows_it(fleet):
    steady, spot = (
        fleet.elsewhere("worker", "--queue", "büro, reports", "--grace", 60),
        fleet.elsewhere("worker", "--queue", "batch", "--interruptible"),
    )
    fleet.await_beat(steady, spot)
    await_next_beat(fleet)
    precious = fleet.start(shell="true", queue="batch")
    for job, pid in [
        ({"queue": "büro"}, steady.pid),
        ({"queue": "reports", "interruptible": True}, steady.pid),
        ({"queue": "batch", "interruptible": True}, spot.pid),
        ({"queue": "unnamed"}, part_pid(fleet.process, "worker")),
    ]:
        assert worker_pid(fleet.run(shell="true", **job)["attempts"][0]) == pid
    assert fleet.show(precious)["state"] == "queued"
    fleet.cancel(precious)

    def answers_celery():
        return "pong" in celery(fleet, "inspect", "ping", "-d", f"schedapp-{steady.pid}@{socket.gethostname()}")

    draining = fleet.start(shell=WAITS, queue="reports")
    fleet.printed(draining)
    eventually(answers_celery)
    steady.terminate()
    eventually(lambda: "Waiting up to" in steady.log.read_text())
    eventually(lambda: not answers_celery())  # It takes no messages that another worker could act on.
    assert steady.poll() is None
    (fleet.folder / f"go-on-{draining}").touch()
    assert (steady.wait(60), fleet.ended(draining)["log"]) == (0, b"ready\ndone\n")

    lost = fleet.start(shell=FIRST_ATTEMPT_HANGS, queue="batch", interruptible=True, retries=0)
    [pid] = fleet.printed(lost)
    spot.terminate()  # Its machine is going, so it drains without being asked to.
    eventually(lambda: is_gone(int(pid)))
    replacement = fleet.elsewhere("worker", "--queue", "batch")
    assert fleet.ended(lost)["states"] == ["lost", "succeeded"]
    replacement.kill()


def test_a_worker_that_thaws_after_its_jobs_were_given_up_ends_them_and_reports_what_happened(fleet):
    hanging, finishing = fleet.start(shell=FIRST_ATTEMPT_HANGS, retries=1, retry_delay=0), fleet.start(shell=WAITS)
    [pid], _ = fleet.printed(hanging), fleet.printed(finishing)
    [shell] = [child for child in psutil.Process(int(pid)).parent().children() if "go-on" in str(child.cmdline())]
    worker = part_pid(fleet.process, "worker")
    os.kill(worker, signal.SIGSTOP)
    (fleet.folder / f"go-on-{finishing}").touch()
    eventually(lambda: is_gone(shell.pid))
    fleet.give_up_overdue()
    os.kill(worker, signal.SIGCONT)
    eventually(lambda: is_gone(int(pid)) and fleet.log(finishing).endswith(b"done\n"))
    assert fleet.ended(hanging)["states"] == ["lost", "succeeded"]
    assert fleet.ended(finishing)["states"] == ["lost"]
    eventually(lambda: "later reported that it succeeded" in fleet.show(finishing)["attempts"][0]["reason"])


def test_a_worker_whose_clock_is_wrong_does_no_harm(fleet):
    if not shutil.which("faketime"):
        pytest.skip("faketime is not installed")
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    wrong = {"LD_PRELOAD": library, "FAKETIME": "-400d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    its_year = subprocess.check_output(["date", "+%Y"], env=os.environ | wrong)
    assert int(its_year) < datetime.now().year
    worker = fleet.elsewhere("worker", "--queue", "slow-clock", env=wrong)
    fleet.await_beat(worker)
    await_next_beat(fleet)
    run_id = fleet.start(shell=WAITS, queue="slow-clock", timeout="10m")
    fleet.printed(run_id)
    [(lease,)] = fleet.installation.query(f"SELECT lease_until FROM schedapp_attempt WHERE run_id = {run_id}")
    assert datetime.fromtimestamp(lease / 1e6, UTC) > datetime.now(UTC)
    (fleet.folder / f"go-on-{run_id}").touch()
    run = fleet.ended(run_id)
    assert (run["states"], worker_pid(run["attempts"][0])) == (["succeeded"], worker.pid)
    assert datetime.now(UTC) - datetime.fromisoformat(run["finished_at"]) < timedelta(hours=1)
    worker.kill()


def test_a_database_restart_fails_the_health_check_and_kills_no_job(fleet, postgres):
    def health():
        return httpx.get(f"{fleet.installation.url}/healthz", trust_env=False, timeout=60).status_code

    run_id = fleet.start(shell=f"echo $$; {WAITS}")
    pid, _ = fleet.printed(run_id, lines=2)
    postgres.stop()
    try:
        (fleet.folder / f"go-on-{run_id}").touch()
        eventually(lambda: is_gone(int(pid)) and "worker cannot use the database" in fleet.process.log.read_text())
        assert health() == 503
    finally:
        postgres.start()
    eventually(lambda: health() == 200)
    for _ in range(16):  # No web thread is left with a dead connection.
        fleet.show(run_id)
    run = fleet.ended(run_id)
    assert (run["states"], run["output"]) == (["succeeded"], "done")
    name = fleet.deploy(shell="true", triggers=[{"name": "t", "cron": "@once"}])
    eventually(lambda: fleet.api("GET", f"runs?job={name}&state=succeeded")["items"])


def test_runs_execute_once_while_the_broker_is_flushed_frozen_or_dead(fleet):
    name = fleet.deploy(shell="echo $SCHEDAPP_RUN_ID >> ran")
    runs = []

    def run_some():
        runs.extend(fleet.start_job(name) for _ in range(3))
        assert [fleet.ended(run_id)["states"] for run_id in runs[-3:]] == [["succeeded"]] * 3

    fleet.broker.flush()
    run_some()
    with fleet.broker.frozen():
        run_some()
    fleet.broker.stop()
    run_some()
    fleet.broker.start()
    eventually(lambda: run_some() or (commands_sent(fleet, "lpush") and commands_sent(fleet, "brpop")), 90)
    assert Counter(map(int, (fleet.folder / "ran").read_text().split())) == Counter(runs)


def test_what_stays_unclaimed_is_published_again_without_piling_up(fleet):
    # A worker that beats and never listens.
    fleet.installation.query("""INSERT INTO schedapp_process (name, role, host, pid, started_at, seen_at, stopped,
        slots, queues, interruptible) VALUES ('deaf', 'worker', 'other', 1, 0, 4e15, false, 4, '["unheard"]', false)""")
    await_next_beat(fleet)
    name = fleet.deploy(shell="true", queue="unheard")
    with fleet.broker.client() as client:
        for _ in range(20):
            fleet.start_job(name)
        assert eventually(lambda: client.llen("schedapp/unheard")) == 1
        client.flushall()
        assert eventually(lambda: client.llen("schedapp/unheard")) == 1
    fleet.installation.query("DELETE FROM schedapp_process WHERE name = 'deaf'")


def test_celerys_monitors_see_each_run_by_its_jobs_name(fleet):
    app = Celery(broker=fleet.broker.url, set_as_current=False)
    seen = app.events.State()
    with app.connection() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": seen.event})
        with receiver.consumer_context(wakeup=False) as (listening, _, _):

            def states():
                with suppress(TimeoutError):
                    while True:
                        listening.drain_events(timeout=0.1)
                return {task.name: task.state for task in seen.tasks.values()}

            eventually(lambda: states() is not None and list(seen.alive_workers()))
            fleet.run(name="good", shell="true")
            fleet.run(name="bad", shell="exit 3")
            patient = fleet.start(name="patient", shell="false", sensor={"every": "100ms"})
            stopped = fleet.start(name="stopped", shell=WAITS)
            fleet.printed(stopped)
            fleet.cancel(stopped)
            wanted = {"good": "SUCCESS", "bad": "FAILURE", "patient": "STARTED", "stopped": "REVOKED"}
            eventually(lambda: states().items() >= wanted.items())
            fleet.cancel(patient)
    assert "schedapp.work" not in {task.name for task in seen.tasks.values()}
    assert [task.exception for task in seen.tasks.values() if task.name == "bad"] == ["Exited with status 3."]


def test_notify_rings_the_doorbells_of_other_machines(fleet):
    code = """
from schedapp.cli.local import open_installation; open_installation()
import select
from schedapp.engine.wakeups import WakeupListener
select.select([WakeupListener("worker-listener")], [], [])
"""
    key = (fleet.installation.home / "secret.key").read_text().strip()
    env = fleet.installation.env | {"SCHEDAPP_HOME": str(fleet.folder / "far"), "SCHEDAPP_SECRET_KEY": key}
    listener, name = subprocess.Popen([sys.executable, "-c", code], env=env), fleet.deploy(shell="true")
    try:
        eventually(lambda: fleet.ended(fleet.start_job(name)) and listener.poll() is not None)
        assert listener.returncode == 0
    finally:
        listener.kill()


def test_racing_schedulers_behind_pgbouncer_fire_each_due_time_once(open_site):
    with open_site("celery") as site, running(PgBouncer(site.installation.env["SCHEDAPP_DATABASE_URL"])) as pooler:
        pooled = {"SCHEDAPP_DATABASE_URL": pooler.url}
        doomed, other = (site.elsewhere("scheduler", env=pooled) for _ in range(2))
        site.up(env=pooled)
        site.await_beat(doomed, other)
        triggers = [{"name": f"t{n}", "every": "1s", "max_fires": 3, "overlap": "allow"} for n in range(30)]
        site.deploy(shell="echo $SCHEDAPP_RUN_ID | tee -a ran", triggers=triggers)
        eventually((site.folder / "ran").exists)
        doomed.kill()
        states = "SELECT state, count(*) FROM schedapp_run GROUP BY state"
        eventually(lambda: site.installation.query(states) == [("succeeded", 90)])
        ran = (site.folder / "ran").read_text().split()
        assert len(ran) == len(set(ran)) == 90
        assert "behind a pooler" in other.log.read_text()
        assert "ERROR" not in other.log.read_text() + site.process.log.read_text()


def test_on_rabbitmq_the_worker_runs_celery_tasks_and_obeys_celerys_own_commands(open_site):
    with open_site("celery", broker=RabbitMQ) as site:
        up = site.up()
        worker, name = part_pid(up, "worker"), site.deploy(shell="echo through")

        def has_run_a_task():
            assert site.ended(site.start_job(name))["output"] == "through"
            return '"schedapp.work": ' in celery(site, "inspect", "stats", "--json")

        eventually(has_run_a_task, 90)
        celery(site, "control", "shutdown")
        eventually(lambda: is_gone(worker) and "worker ended with status 0" in up.log.read_text())
        assert "Traceback" not in up.log.read_text()


def test_a_process_frozen_inside_a_transaction_does_not_stop_the_others(open_site):
    code = """
from schedapp.cli.local import open_installation; open_installation()
import os, signal
from schedapp.engine.transactions import write_transaction
with write_transaction(idle_timeout=1):
    print("holding", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""
    with open_site("celery", broker=None) as site:
        frozen = subprocess.Popen([sys.executable, "-c", code], env=site.installation.env, stdout=subprocess.PIPE)
        try:
            assert frozen.stdout.readline() == b"holding\n"
            site.up()
            assert site.run(shell="true")["state"] == "succeeded"
        finally:
            frozen.kill()
            frozen.communicate()
