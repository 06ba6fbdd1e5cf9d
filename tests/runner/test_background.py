"""A step is over when its work is, and a stop leaves nothing of it."""

import lzma
import os
import signal
import subprocess
import sys

import pytest

from tests.support.installation import eventually
from tests.support.sites import is_gone

GO_ON = "until [ -e go-on ]; do sleep 0.02; done"
# Each prints the pid of a process that is no longer plainly the step's.
ESCAPES = {
    "its own group": "timeout 1000 sh -c 'echo $$; exec sleep 1000' &",
    "its own session": "setsid sh -c 'echo $$; exec sleep 1000' &",
    "a stubborn daemon": """(env -i setsid sh -c 'trap "" TERM; echo $$; exec sleep 1000 >&- 2>&-' &)""",
}


def test_a_process_substitution_finishes_its_file(steps):
    data = os.urandom(300_000)
    (steps.folder / "data").write_bytes(data)
    compress = f"sleep 0.2; {sys.executable} -c 'import lzma, sys; sys.stdout.buffer.write(lzma.compress(sys.stdin.buffer.read()))'"  # noqa: E501
    done = steps.run(shell=f"tee >({compress} > dump.xz) < data | sha256sum", interpreter="bash")
    assert (done.state, lzma.decompress((steps.folder / "dump.xz").read_bytes())) == ("succeeded", data)


@pytest.mark.parametrize(
    "shell",
    [
        "nohup sh work.sh &",
        "nohup sh work.sh >/dev/null 2>&1 &",
        "timeout 100 sh work.sh >/dev/null 2>&1 &",
        "( (sh work.sh >/dev/null 2>&1 &) & )",
    ],
)
def test_work_in_the_background_is_waited_for(steps, shell):
    steps.write("work.sh", "sleep 0.2; touch done")
    assert (steps.run(shell=shell).state, (steps.folder / "done").exists()) == ("succeeded", True)


def test_work_that_keeps_handing_itself_on_is_waited_for(steps):
    steps.write("hop.sh", 'if [ "$1" = 0 ]; then touch "done-$2"; else sh hop.sh $(($1 - 1)) "$2" & fi')
    for number in range(5):
        steps.run(shell=f"sh hop.sh 100 {number} >/dev/null 2>&1 &")
        assert (steps.folder / f"done-{number}").exists()


def test_the_wait_is_named_and_keeps_the_commands_own_status_and_all_of_the_log(steps):
    steps.write("work.sh", f"{GO_ON}; echo late")
    number = steps.start(shell="bash work.sh & exit 3")
    assert "Waiting for what it left in the background: bash (pid " in steps.note(number)
    (steps.folder / "go-on").touch()
    done = steps.wait(number)
    assert (done.state, done.exit_code, done.log) == ("failed", 3, "late\n")


def test_the_wait_ends_at_the_time_out_and_is_no_success(steps):
    done = steps.run(shell="sleep 1000 & echo $!", timeout=2)
    assert (done.state, done.may_have_finished, is_gone(int(done.log))) == ("timed_out", False, True)
    assert "waiting for what it left in the background: sleep" in done.reason


@pytest.mark.parametrize("option", ["+m", "-m"])  # With -m, the sleep gets a process group of its own.
def test_stop_ends_what_is_left_and_says_so(steps, option):
    done = steps.run(shell=f"set {option}; sleep 1000 & echo $!", interpreter="bash", background="stop")
    assert (done.state, is_gone(int(done.value))) == ("succeeded", True)
    assert f"Ended what it left in the background: sleep (pid {done.value})." in done.log


@pytest.mark.parametrize(("start", "background"), [("setsid", "wait"), ("setsid", "stop"), ("", "leave")])
def test_a_daemon_or_what_is_left_can_still_print_after_the_runner_has_gone(steps, start, background):
    steps.write("work.sh", f"{GO_ON}; head -c 500000 /dev/zero && touch done")
    assert steps.run(shell=f"{start} sh work.sh &", background=background).state == "succeeded"
    steps.runner.close()
    eventually(lambda: not (steps.spool / "control").exists())
    (steps.folder / "go-on").touch()
    eventually((steps.folder / "done").exists)


def test_stop_spares_a_daemon_that_is_slow_to_start_its_session_but_not_what_is_always_busy(steps):
    steps.write("slow.py", "import os, time\nwhile time.process_time() < 0.12: pass\nos.setsid(); open('done', 'w')")
    assert steps.run(shell=f"{sys.executable} -S slow.py &", background="stop").log == ""
    eventually((steps.folder / "done").exists)
    assert "Ended what it left" in steps.run(shell="while :; do :; done &", background="stop").log


def test_a_stop_and_a_time_out_end_every_descendant_and_nothing_else(steps):
    shell = "\n".join([*ESCAPES.values(), "sleep 1000"])
    steps.write("jobs.py", f"import subprocess\ndef run(): subprocess.run({shell!r}, shell=True)")
    bystander = steps.start(shell=f"{ESCAPES['its own session']} {GO_ON}; kill $!")
    stopped = [steps.start(shell=shell), steps.start(python="jobs:run"), steps.start(python="jobs:run", reuse=True)]
    timed = steps.start(shell=shell, timeout=2)
    for number in stopped:
        steps.printed(number, len(ESCAPES))
        steps.stop(number)
    for number in [*stopped, timed]:
        done = steps.wait(number)
        assert done.state == ("timed_out" if number == timed else "cancelled")
        assert [is_gone(int(word)) for word in done.log.split() if word.isdecimal()] == [True] * len(ESCAPES)
    assert not is_gone(int(*steps.printed(bystander)))
    (steps.folder / "go-on").touch()
    assert steps.wait(bystander).state == "succeeded"


@pytest.mark.parametrize(
    ("job", "may_have_finished"),
    [
        ({"shell": "trap 'echo 42; exit 0' TERM; echo ready; sleep 1000 & wait"}, True),
        ({"shell": "trap 'exit 1' TERM; echo ready; sleep 1000 & wait"}, False),
        ({"python": "jobs:polite"}, True),
        ({"python": "jobs:polite", "reuse": True}, True),
    ],
)
def test_a_job_that_ends_well_after_a_stop_is_not_called_a_success(steps, job, may_have_finished):
    code = """
        import signal
        def polite():
            signal.pthread_sigmask(signal.SIG_BLOCK, [15]); print("ready"); signal.sigwait([15])
            return "42"
    """
    steps.write("jobs.py", code)
    number = steps.start(**job)
    steps.printed(number)
    steps.stop(number, "lost")
    done = steps.wait(number)
    assert (done.state, done.may_have_finished, done.value == "42") == ("lost", may_have_finished, may_have_finished)


def test_a_stop_ends_the_daemon_of_another_user(steps):
    if os.geteuid():
        pytest.skip("only root can run a step as another user")
    number = steps.start(shell=f"({ESCAPES['its own session']}); sleep 1000", user="nobody", workdir="/")
    [pid] = steps.printed(number)
    steps.stop(number)
    assert (steps.wait(number).state, is_gone(int(pid))) == ("cancelled", True)


def test_limits_reach_a_process_with_its_own_session(steps):
    hold = f"{sys.executable} -Sc 'import time; held = b\"x\" * 200_000_000; time.sleep(60)'"
    assert "memory limit of 100M" in steps.run(shell=f"setsid -w {hold}; true", resources={"memory": "100M"}).reason


def test_jobs_die_with_a_killed_runner_before_any_worker_looks(steps):
    steps.write("jobs.py", "import os, time\ndef run(): print(os.getpid()); time.sleep(1000)\ndef quick(): pass")
    shell, python = steps.start(shell="echo $PPID $$; sleep 1000 & echo $!; wait"), steps.start(python="jobs:run")
    runner, *pids = map(int, [*steps.printed(shell, 2), *steps.printed(python)])
    steps.run(python="jobs:quick")  # The fork server reports in order, so the runner now knows the first one's pid.
    os.kill(runner, signal.SIGKILL)
    eventually(lambda: all(map(is_gone, pids)))
    assert [steps.wait(number).state for number in (shell, python)] == ["lost", "lost"]


def test_a_killed_runners_job_is_lost_only_once_all_of_it_is_gone(steps):
    number = steps.start(shell="\n".join(["echo $PPID", *ESCAPES.values(), "sleep 1000"]))
    runner, *pids = map(int, steps.printed(number, 1 + len(ESCAPES)))
    with subprocess.Popen(["sleep", "1000"], start_new_session=True) as bystander:
        os.kill(runner, signal.SIGKILL)
        assert (steps.wait(number).state, all(map(is_gone, pids)), bystander.poll()) == ("lost", True, None)
        bystander.kill()


def test_the_runner_ends_its_jobs_at_its_deadline_and_starts_no_more(steps):
    number = steps.start(shell="echo $$; sleep 1000")
    [pid] = steps.printed(number)
    steps.runner.set_deadline(0)
    assert (steps.wait(number).state, is_gone(int(pid))) == ("lost", True)
    assert (steps.run(shell="touch ran").state, (steps.folder / "ran").exists()) == ("lost", False)
    steps.runner.set_deadline(None)
    assert steps.run(shell="true").state == "succeeded"
