"""Jobs carry on through whatever happens to their worker, and are never run twice at once."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from tests.support.installation import eventually, part_pid
from tests.support.network import Link
from tests.support.sites import EXECUTORS, is_gone

GO_ON = "until [ -e go-on ]; do sleep 0.05; done"
LONG = f"echo $$; echo once >> ran; {GO_ON}; echo last"
PYTHON = """
    import os, time
    def run():
        print(os.getpid())
        while not os.path.exists("go-on"): time.sleep(0.05)
        return os.environ["KEY"]
"""


def said(process, text):
    return eventually(lambda: text in process.log.read_text())


def spools(site):
    return list(site.installation.home.glob("spool/*"))


@pytest.mark.parametrize("executor", EXECUTORS)
def test_running_jobs_carry_on_through_every_kind_of_stop(open_site, executor):
    with open_site(executor) as site:
        up = site.up("--slots", 2)
        site.installation.write("long.py", PYTHON)
        site.api("PUT", "secrets/key", {"value": "made-up-secret"})
        counting = "echo $$; n=0; until [ -e go-on ]; do echo $((n += 1)); sleep 0.02; done; echo $KEY"
        names = [site.deploy(**job, secrets={"KEY": "key"}) for job in ({"shell": counting}, {"python": "long:run"})]
        runs = [site.start_job(name) for name in names]
        pids = [int(site.printed(run)[0]) for run in runs]
        waiting = site.start(shell="true")

        os.kill(part_pid(up, "worker"), signal.SIGKILL)
        for send, number in [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP), (os.killpg, signal.SIGKILL)]:
            said(up, "Adopted from an earlier worker")
            assert site.show(waiting)["state"] == "queued"  # Adopted jobs take up slots.
            send(up.pid, number)
            if up.wait(60) == 0:
                assert all(name in up.log.read_text().partition("Carrying on")[2] for name in names)
                assert site.installation.query("SELECT give_up_at FROM schedapp_attempt") == [(None,)] * 3
            assert not any(map(is_gone, pids)) and "Traceback" not in up.log.read_text()
            up = site.up("--slots", 2)

        (site.folder / "go-on").touch()
        shell, python = map(site.ended, runs)
        _, *counted, last = shell["log"].decode().split()
        assert (shell["states"], counted, last) == (["succeeded"], [str(n + 1) for n in range(len(counted))], "***")
        assert (python["states"], python["output"]) == (["succeeded"], "***")
        assert site.ended(waiting)["state"] == "succeeded"
        eventually(lambda: len(spools(site)) == 1)


def test_a_runner_that_is_slow_to_notice_its_workers_death_still_fills_its_slots(open_site):
    with open_site("local") as site:
        up = site.up("--slots", 1)
        running = site.start(shell=f"echo $PPID; {GO_ON}")
        runner = psutil.Process(int(site.printed(running)[0]))
        waiting = site.start(shell="true")
        runner.suspend()
        try:
            os.kill(worker := part_pid(up, "worker"), signal.SIGKILL)
            eventually(lambda: part_pid(up, "worker") != worker)
            # A worker's first heartbeat and its first claims are one transaction.
            beat = f"SELECT 1 FROM schedapp_process WHERE pid = {part_pid(up, 'worker')}"
            eventually(lambda: site.installation.query(beat))
            assert site.show(waiting)["state"] == "queued"
        finally:
            runner.resume()
        (site.folder / "go-on").touch()
        assert [site.ended(run)["states"] for run in (running, waiting)] == [["succeeded"]] * 2


def test_with_no_worker_a_job_keeps_its_time_limit_and_its_result_and_then_nothing_is_left_running(open_site):
    with open_site("local") as site:
        up = site.up()
        finishing = site.start(steps=[{"name": "a", "shell": LONG}, {"name": "b", "needs": "a", "shell": "true"}])
        cancelled, timed = site.start(shell="echo $$; sleep 1000"), site.start(shell="echo $$; sleep 1000", timeout=4)
        pids = [int(site.printed(run)[0]) for run in (finishing, timed, cancelled)]
        up.terminate()
        up.wait(60)
        (site.folder / "go-on").touch()
        eventually(lambda: is_gone(pids[0]) and is_gone(pids[1]))

        up = site.up()
        assert [site.ended(run)["states"] for run in (finishing, timed)] == [["succeeded"] * 2, ["timed_out"]]
        runner = psutil.Process(pids[2]).ppid()
        site.cancel(cancelled)
        assert (site.ended(cancelled)["states"], is_gone(pids[2])) == (["cancelled"], True)
        family = [runner, *(child.pid for child in psutil.Process(up.pid).children(recursive=True))]
        up.terminate()
        eventually(lambda: all(map(is_gone, family)))
        assert (spools(site), (site.folder / "ran").read_text()) == ([], "once\n")


@pytest.mark.parametrize("command", ["up", "worker"])
@pytest.mark.once
def test_one_ctrl_c_leaves_jobs_running_and_a_second_ends_them(open_site, command):
    with open_site("local") as site:
        process = site.up()
        start = site.up if command == "up" else partial(site.installation.start, "worker", "--queue", "own")
        name = site.deploy(shell=LONG, queue="default" if command == "up" else "own")
        run = site.start_job(name)
        process = process if command == "up" else start()
        [pid] = site.printed(run)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(60), is_gone(int(pid))) == (0, False)
        assert f"These will carry on: {name} (run {run}). Press Ctrl-C again" in process.log.read_text()

        adopter = start()  # A restarted worker gets its jobs back, although that of `up` is there sooner.
        said(adopter, "Adopted")
        os.killpg(adopter.pid, signal.SIGINT)
        said(adopter, "Press Ctrl-C again")
        time.sleep(0.15)  # A quicker one is taken for an echo of the first.
        os.killpg(adopter.pid, signal.SIGINT)
        assert (adopter.wait(60), is_gone(int(pid))) == (0, True)
        assert site.installation.query("SELECT state FROM schedapp_attempt") == [("lost",)]


def test_a_job_that_ends_well_when_told_to_stop_says_so_and_is_not_repeated(open_site):
    with open_site("local") as site:
        up = site.up("--grace", 0)
        site.printed(site.start(shell="trap 'exit 0' TERM; echo ready; sleep 1000 & wait", retries=3, retry_delay=0))
        up.terminate()
        up.wait(60)
        [(state, code, reason)] = site.installation.query("SELECT state, exit_code, reason FROM schedapp_attempt")
        assert (state, code) == ("failed", 0)
        assert "shut down" in reason and "may have finished its work" in reason


@pytest.mark.parametrize("victims", ["everything", "the runner"])
def test_when_the_runner_is_killed_a_retry_starts_only_once_the_job_is_gone(open_site, victims):
    with open_site("local") as site:
        up = site.up()
        first = "setsid sleep 1000 & echo $PPID $$ $! | tee pids; sleep 1000"
        second = "for pid in $(cut -d' ' -f2- pids); do grep -s '^State' /proc/$pid/status | grep -v Z; done; true"
        shell = f'if [ "$SCHEDAPP_ATTEMPT" = 1 ]; then {first}; else {second}; fi'
        run_id = site.start(shell=shell, retries=1, retry_delay=0)
        runner = int(site.printed(run_id)[0])
        if victims == "everything":
            os.killpg(up.pid, signal.SIGKILL)
        os.kill(runner, signal.SIGKILL)
        if victims == "everything":
            site.up()
        run = site.ended(run_id)
        assert (run["states"], run["log"]) == (["lost", "succeeded"], b"")


def test_a_job_prints_freely_and_keeps_its_time_limit_while_the_database_is_locked(open_site):
    with open_site("local") as site:
        site.up()
        printing = site.start(shell=f"echo $$; {GO_ON}; head -c 20000000 /dev/zero; echo; echo done")
        hanging = site.start(shell="echo $$; sleep 1000", timeout=4)
        pids = [int(site.printed(run)[0]) for run in (printing, hanging)]
        with closing(site.installation.connect()) as other:
            on_postgres = site.installation.env["SCHEDAPP_DATABASE_URL"]
            other.execute("BEGIN; LOCK schedapp_attempt IN EXCLUSIVE MODE" if on_postgres else "BEGIN IMMEDIATE")
            (site.folder / "go-on").touch()
            eventually(lambda: all(map(is_gone, pids)))
        run = site.ended(printing)
        assert (run["states"], run["output"], run["log"].count(0)) == (["succeeded"], "done", 20_000_000)
        assert site.ended(hanging)["states"] == ["timed_out"]


@pytest.mark.once
def test_a_result_survives_a_stop_while_postgres_is_down(open_site, postgres):
    with open_site("celery", broker=None) as site:
        up = site.up()
        run_id = site.start(shell=LONG, retries=1, retry_delay=0)
        [pid] = site.printed(run_id)
        postgres.stop()
        try:
            (site.folder / "go-on").touch()
            eventually(lambda: is_gone(int(pid)))
            up.terminate()
            up.wait(60)
        finally:
            postgres.start()
        site.up()
        run = site.ended(run_id)
        assert (run["states"], run["log"].decode()) == (["succeeded"], f"{pid}\nlast\n")
        assert (site.folder / "ran").read_text() == "once\n"


@pytest.mark.once
def test_a_worker_that_is_cut_off_keeps_its_places_and_ends_its_jobs_before_they_are_given_up(open_site):
    with (
        open_site("celery", broker=None) as site,
        closing(Link(site.installation.env["SCHEDAPP_DATABASE_URL"])) as link,
    ):
        site.up()
        cut_off = {"SCHEDAPP_DATABASE_URL": link.url, "SCHEDAPP_GIVE_UP_AFTER": "20s"}
        site.elsewhere("worker", "--queue", "far", env=cut_off)
        hanging = site.start(shell="echo $$; sleep 1000", queue="far", pool="one", pools={"one": 1})
        finishing = site.start(shell=LONG, queue="far", retries=1, retry_delay=0)
        [pid], _ = site.printed(hanging), site.printed(finishing)
        behind = site.start(shell=f"! kill -0 {pid}", pool="one")
        with link.cut():
            (site.folder / "go-on").touch()
            site.installation.query("UPDATE schedapp_attempt SET lease_until = 0 WHERE state = 'running'")
            eventually(lambda: is_gone(int(pid)))
            [(give_up_at,)] = site.installation.query(f"SELECT give_up_at FROM schedapp_attempt WHERE id = {hanging}")
            assert time.time() < give_up_at / 1e6
            assert [site.show(run)["state"] for run in (hanging, finishing, behind)] == ["running", "running", "queued"]
            site.give_up_overdue()
            assert site.ended(behind)["states"] == ["succeeded"]
        # Its retry could run only on that same worker, which brings the result first.
        assert (site.ended(finishing)["states"], site.ended(hanging)["states"]) == (["succeeded"], ["lost"])
        assert (site.folder / "ran").read_text() == "once\n"


def test_a_worker_stores_the_result_of_a_job_that_was_given_up_before_it_would_claim_the_retry(open_site):
    with open_site("local") as site:
        up = site.up()
        run_id = site.start(shell=f"{LONG}; head -c 9000000 /dev/zero", retries=1, retry_delay=0)
        [pid] = site.printed(run_id)
        os.killpg(up.pid, signal.SIGKILL)
        (site.folder / "go-on").touch()
        eventually(lambda: is_gone(int(pid)))
        site.give_up_overdue()
        site.up()
        assert (site.ended(run_id)["states"], (site.folder / "ran").read_text()) == (["succeeded"], "once\n")


def test_a_worker_on_another_database_or_an_interruptible_one_leaves_the_jobs_alone(open_site):
    with open_site("local") as site:
        up = site.up()
        run_id = site.start(shell=LONG)
        [pid] = site.printed(run_id)
        up.terminate()
        up.wait(60)
        other = {"SCHEDAPP_DATABASE_URL": f"sqlite:///{site.folder}/other.db"}
        mistaken, spot = site.up(env=other), site.installation.serve("worker", "--interruptible", "--grace", 0)
        site.await_beat(spot)
        site.installation.cli("jobs", "create", "probe", "--shell", "true", env=other)
        site.installation.cli("run", "probe", "--wait", env=other)
        for process in (mistaken, spot):
            process.terminate()
            assert (process.wait(60), "Adopted" in process.log.read_text()) == (0, False)
        assert not is_gone(int(pid))
        site.up()
        (site.folder / "go-on").touch()
        assert site.ended(run_id)["states"] == ["succeeded"]


@pytest.mark.once
def test_a_containers_main_command_drains_even_behind_a_launcher(open_site):
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "setsid"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a process namespace")
    with open_site("local") as site:
        site.installation.command[:0] = [*container, "sh", "-c", '"$@"; true', "launcher"]
        process = site.up()
        site.printed(site.start(shell=LONG))
        psutil.Process(process.pid).children()[0].children()[0].terminate()
        said(process, "Waiting up to 8 seconds for 1 running job")
        (site.folder / "go-on").touch()
        assert (process.wait(60), site.installation.query("SELECT state FROM schedapp_run")) == (0, [("succeeded",)])


def test_a_job_waits_visibly_for_its_own_queue_unless_up_is_told_to_serve_it(open_site):
    with open_site("local") as site:
        up = site.up("--queue", "reports")
        elsewhere = site.start(shell="true", queue="db-host-1")
        assert [site.run(shell="true", queue=queue)["state"] for queue in ("default", "reports")] == ["succeeded"] * 2
        assert site.show(elsewhere)["reason"] == "No worker serves the queue db-host-1."
        up.terminate()
        up.wait(60)
        site.up("--queue", "*")
        assert site.ended(elsewhere)["state"] == "succeeded"
