"""Steps on real processes, under both executors."""

import os
import pwd
import shutil
import sys
from datetime import datetime

import pytest

from tests.support.installation import eventually
from tests.support.sites import is_gone

pytestmark = pytest.mark.once  # The Celery executor is on PostgreSQL already.

# Prints the pid of a grandchild that ignores TERM, and of one that has also left the process group.
STUBBORN = f"""
sh -c 'trap "" TERM; echo $$; while :; do sleep 1; done' &
{sys.executable} -Suc 'import os, signal; os.setpgid(0, 0); signal.signal(15, signal.SIG_IGN); print(os.getpid())
signal.pause()' &
wait"""


def seconds(attempt, until="finished_at", of=None):
    return (
        datetime.fromisoformat((of or attempt)[until]) - datetime.fromisoformat(attempt["started_at"])
    ).total_seconds()


def test_inputs_arrive_as_variables_and_are_never_part_of_the_command(site):
    text = "$(touch pasted); `touch pasted` ' \" é"
    run = site.run(
        shell='printf "%s|%s" "$SCHEDAPP_INPUT_TEXT" "$SCHEDAPP_INPUT_ROW_IDS"',
        inputs={"text": text, "row-ids": [1, 2]},
    )
    assert (run["state"], run["output"]) == ("succeeded", f"{text}|[1, 2]")
    assert not (site.folder / "pasted").exists()


def test_a_scheduled_run_gets_its_due_time_and_the_triggers_variables(site):
    trigger = {"name": "t", "cron": "@once", "env_vars": {"TIER": "trigger"}, "trigger_time_input_key": "due"}
    name = site.deploy(
        shell="echo $SCHEDAPP_SCHEDULED_FOR $SCHEDAPP_INPUT_DUE $SCHEDAPP_RUN_ID $TIER $KEPT",
        env_vars={"TIER": "step", "KEPT": "kept"},
        triggers=[trigger],
    )
    run = site.ended(eventually(lambda: site.api("GET", f"runs?job={name}")["items"])[0]["id"])
    due, as_input, *rest = run["output"].split()
    assert (
        datetime.fromisoformat(due) == datetime.fromisoformat(as_input) == datetime.fromisoformat(run["scheduled_for"])
    )
    assert rest == [str(run["id"]), "trigger", "kept"]


def test_a_job_sees_none_of_the_servers_environment(site):
    names = {line.partition(b"=")[0].decode() for line in site.run(shell="env")["log"].splitlines()}
    assert {"PATH", "SCHEDAPP_RUN_ID"} <= names
    assert not names & {"SERVER_PASSWORD", "SCHEDAPP_HOME", "SCHEDAPP_DATABASE_URL", "SCHEDAPP_BROKER_URL"}


def test_an_env_file_is_read_as_editors_save_it_and_lies_beneath_env_vars(site):
    text = '\ufeff# note\r\n\r\nexport A="two words"\r\n\tB = file\r\nC=$HOME\r\nD=file'
    (site.folder / "saved.env").write_bytes(text.encode())
    run = site.run(shell='echo "$A|$B|$C|$D"', env_file="saved.env", env_vars={"D": "step"})
    assert run["output"] == "two words|file|$HOME|step"


def test_workdir_starts_from_the_deployed_files_folder(site):
    (site.folder / "sub folder").mkdir()
    assert site.run(shell="pwd")["output"] == str(site.folder)
    assert site.run(shell="pwd", workdir="sub folder")["output"] == str(site.folder / "sub folder")


def test_an_interpreter_may_have_options_or_lie_beside_the_job(site):
    assert site.run(shell="false; echo reached", interpreter="sh -e")["state"] == "failed"
    (site.folder / "own shell").symlink_to(shutil.which("sh"))
    assert site.run(shell="echo $0", interpreter="./own shell")["output"] == str(site.folder / "own shell")


def test_a_step_runs_as_its_user_or_not_at_all(site):
    run = site.run(shell="echo $(id -u) $USER", user="nobody", workdir="/")
    if os.geteuid() == 0:
        assert run["output"] == f"{pwd.getpwnam('nobody').pw_uid} nobody"
    else:
        assert (run["state"], run["log"]) == ("failed", b"")
        assert "cannot become the user nobody" in run["reason"]


def test_stdin_is_given_whole_and_is_otherwise_empty(site):
    assert site.run(shell="wc -c", stdin="é\n" * 100_000)["output"] == "300000"
    assert site.run(shell="wc -c")["output"] == "0"


@pytest.mark.parametrize(
    ("job", "state", "reason"),
    [
        ({"shell": "exit 99", "skip_exit_codes": [99]}, "skipped", "status 99"),
        ({"shell": "echo disk full >&2; exit 3", "skip_exit_codes": [99]}, "failed", "status 3: disk full"),
        ({"shell": "no-such-program"}, "failed", "no-such-program"),
        ({"shell": "kill -SEGV $$"}, "failed", "signal 11"),
        ({"shell": "true", "interpreter": "/no/such/shell"}, "failed", "Could not start /no/such/shell"),
        ({"shell": "true", "interpreter": "sh '"}, "failed", "No closing quotation"),
        ({"shell": "true", "workdir": "absent"}, "failed", "absent does not exist"),
        ({"shell": "true", "env_file": "absent.env"}, "failed", "Could not read its env_file"),
        ({"shell": "true", "user": "no-such-user"}, "failed", "no user no-such-user"),
        ({"shell": "echo $SCHEDAPP_INPUT_TEXT", "inputs": {"text": "a\0b"}}, "failed", "holds NUL"),
    ],
)
def test_the_reason_says_why_a_step_did_not_succeed(site, job, state, reason):
    run = site.run(**job)
    assert run["state"] == state
    assert reason in run["reason"]


def test_a_bad_line_in_an_env_file_is_named_without_showing_it(site):
    (site.folder / "bad.env").write_text("A=1\n\nprivate words\n")
    reason = site.run(shell="true", env_file="bad.env")["reason"]
    assert "Line 3" in reason
    assert "private" not in reason


def test_retries_back_off_until_one_succeeds(site):
    run = site.run(shell='test "$SCHEDAPP_ATTEMPT" = 3', retries=5, retry_delay=0.2)
    assert run["states"] == ["failed", "failed", "succeeded"]
    first, second, third = run["attempts"]
    assert seconds(first, "started_at", second) >= 0.2
    assert seconds(second, "started_at", third) >= 0.4


def test_a_steps_last_line_reaches_the_step_that_needs_it(site):
    steps = [
        {"name": "count", "shell": "echo working; echo 42"},
        {"name": "show", "needs": "count", "shell": "echo got $SCHEDAPP_OUTPUT_COUNT"},
    ]
    assert site.run(steps=steps)["output"] == "got 42"


def test_output_can_be_read_while_the_job_runs(site):
    run_id = site.start(shell="echo first; until [ -e go-on ]; do sleep 0.05; done; echo second")
    assert site.printed(run_id) == ["first"]
    assert site.show(run_id)["state"] == "running"
    (site.folder / "go-on").touch()
    assert site.ended(run_id)["log"] == b"first\nsecond\n"


def test_a_cancelled_job_gets_term_first_and_is_not_retried(site):
    run_id = site.start(shell="trap 'echo tidied; exit 1' TERM; echo ready; sleep 1000 & wait", retries=3)
    site.printed(run_id)
    site.cancel(run_id)
    run = site.ended(run_id)
    assert (run["states"], run["log"]) == (["cancelled"], b"ready\ntidied\n")


def test_grandchildren_that_ignore_term_are_gone_after_a_cancel_and_after_a_time_out(site):
    cancelled, timed_out = site.start(shell=STUBBORN), site.start(shell=STUBBORN, timeout=2)
    site.printed(cancelled, lines=2)
    site.cancel(cancelled)
    for run_id, state in (cancelled, "cancelled"), (timed_out, "timed_out"):
        run = site.ended(run_id)
        assert run["states"] == [state]
        assert [is_gone(int(pid)) for pid in run["log"].split()] == [True, True]
    assert "time-out of 2s" in run["reason"]


def test_a_run_names_what_it_waits_for_in_the_background(site):
    run_id = site.start(shell="nohup sh -c 'until [ -e let-go ]; do sleep 0.05; done; echo finished' &")
    eventually(lambda: "Waiting for what it left in the background: sh" in site.show(run_id)["attempts"][0]["reason"])
    (site.folder / "let-go").touch()
    run = site.ended(run_id)
    assert (run["state"], run["reason"], run["output"]) == ("succeeded", "", "finished")


def test_ten_megabytes_on_both_streams_without_a_newline_are_all_kept(site):
    fill = "head -c 10000000 /dev/zero | tr '\\0'"
    run = site.run(shell=f"{fill} o & {fill} e >&2; wait")
    assert (run["state"], run["log"].count(b"o"), run["log"].count(b"e")) == ("succeeded", 10**7, 10**7)


@pytest.mark.parametrize("status", [0, 1])
def test_output_that_is_not_text_is_kept_byte_for_byte(site, status):
    line = r"printf 'a\000b\377 \033[31m<script>\n'"
    run = site.run(shell=f"{line}; {line} >&2; exit {status}")
    assert run["log"] == b"a\0b\xff \x1b[31m<script>\n" * 2
    assert run["reason"] == ("Exited with status 1: a b\ufffd <script>" if status else "")


def test_an_exception_that_is_not_text_still_ends_the_run(site):
    site.installation.write("garbled.py", r"def run(): raise ValueError('a\0b \udcff \x1b[31m<script>')")
    assert site.run(python="garbled:run")["reason"] == "ValueError: a b ? <script>"


def test_a_python_step_is_ended_by_its_time_out_and_the_next_one_runs(site):
    site.installation.write("napping.py", "import time\ndef run(seconds): time.sleep(seconds); return 'woke'")
    assert site.run(python="napping:run", inputs={"seconds": 1000}, timeout=0.3)["states"] == ["timed_out"]
    assert site.run(python="napping:run", inputs={"seconds": 0})["output"] == "woke"


def test_a_pool_lets_one_through_at_a_time_by_priority(site):
    holder = site.start(shell="echo ready; sleep 1000", pool="narrow", pools={"narrow": 1})
    site.printed(holder)
    shell = "echo {0} >> order; sleep 0.05; echo {0} >> order"
    runs = [site.start(shell=shell.format(priority), pool="narrow", priority=priority) for priority in (1, 3, 2)]
    site.cancel(holder)
    assert [site.ended(run_id)["state"] for run_id in runs] == ["succeeded"] * 3
    assert (site.folder / "order").read_text().split() == list("332211")


def test_memory_is_limited_over_all_of_a_steps_processes(site):
    hold = f"{sys.executable} -Sc 'import time; held = b\"x\" * 60_000_000; time.sleep(SECONDS)'"
    assert site.run(shell=hold.replace("SECONDS", "0.2"), resources={"memory": "100M"})["state"] == "succeeded"
    hold = hold.replace("SECONDS", "60")
    run = site.run(shell=f"{hold} & {hold}", resources={"memory": "100M"})
    assert (run["state"], run["reason"]) == ("failed", "It was killed for using more than its memory limit of 100M.")


def test_memory_is_limited_in_a_warm_python_process_too(site):
    site.installation.write("hungry.py", "import time\ndef run(size): held = b'x' * size; time.sleep(size // 10**7)")
    limits = {"python": "hungry:run", "reuse": True, "resources": {"memory": "64Mi"}}
    assert site.run(inputs={"size": 1}, **limits)["state"] == "succeeded"
    assert "memory limit of 64Mi" in site.run(inputs={"size": 200_000_000}, **limits)["reason"]
    assert site.run(inputs={"size": 1}, **limits)["state"] == "succeeded"


def test_a_step_gets_no_more_than_its_share_of_cpu(site):
    code = """
        import time
        def run():
            began, used = time.monotonic(), time.process_time()
            while time.process_time() - used < 0.5:
                pass
            return 0.5 / (time.monotonic() - began)
    """
    site.installation.write("busy.py", code)
    assert site.run(python="busy:run", resources={"cpu": "250m"})["output"] < 0.4
