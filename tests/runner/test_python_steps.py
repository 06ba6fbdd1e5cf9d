import os
import py_compile
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import schedapp
from tests.support.installation import eventually

PID = "import os\ndef pid(): return os.getpid()\n"


def test_inputs_are_arguments_and_the_result_is_the_output(steps):
    steps.write(
        "jobs.py",
        """
        import asyncio, datetime, decimal
        def add(a, when):
            return {"sum": a + 1, datetime.date(2027, 1, 2): [when, decimal.Decimal("1.10"), float("nan")]}
        async def wait(): await asyncio.sleep(0); return "done"
        """,
    )
    done = steps.run(python="jobs:add", context={"inputs": {"a": 1}, "time_input": "when"})
    assert done.value == {"sum": 2, "2027-01-02": ["2026-06-01T12:00:00+00:00", "1.10", "nan"]}
    assert steps.run(python="jobs:wait").value == "done"


def test_setup_runs_once_for_each_process(steps):
    steps.write(
        "jobs.py",
        """
        import os
        calls = []
        async def setup(): calls.append(1); os.environ["READY"] = "yes"
        def work(): return [len(calls), os.environ["READY"], os.environ["SCHEDAPP_RUN_ID"]]
        """,
    )
    values = [steps.run(python="jobs:work", setup="jobs:setup", reuse=True).value for _ in range(2)]
    assert values == [[1, "yes", "1"], [1, "yes", "2"]]


def test_standard_input_is_given_to_its_own_attempt_only(steps):
    steps.write("jobs.py", "import sys\ndef read(): return sys.stdin.read(2)")
    assert steps.run(python="jobs:read", reuse=True, stdin="é€ and more").value == "é€"
    assert steps.run(python="jobs:read", reuse=True).value == ""


def test_the_next_job_sees_neither_a_changed_variable_nor_a_changed_folder(steps):
    steps.write(
        "jobs.py",
        """
        import os
        def meddle():
            os.environ["LEFT"] = "over"; del os.environ["PATH"]; os.chdir("/")
        def look():
            print("heard")
            seen = [os.getpid(), os.environ.get("LEFT"), "PATH" in os.environ, os.getcwd()]
            meddle()
            return seen
        """,
    )
    first, seen = (steps.run(python="jobs:look", reuse=True) for _ in range(2))
    assert (seen.value, seen.log) == ([first.value[0], None, True, str(steps.folder)], "heard\n")


def test_a_variable_read_at_import_has_each_triggers_own_value(steps):
    steps.write("jobs.py", "import os\nREGION = os.environ['REGION']\ndef region(): return REGION")
    regions = ["eu", "us", "eu"]
    assert [steps.run(python="jobs:region", env_vars={"REGION": region}).value for region in regions] == regions


@pytest.mark.parametrize(
    ("body", "state", "reason"),
    [
        ("os._exit(0)", "failed", "exited with status 0 before the step returned"),
        ("import signal; signal.raise_signal(signal.SIGSEGV)", "failed", "Segmentation fault"),
        ("sys.exit(3)", "failed", "Exited with status 3"),
        ("sys.exit('no rows')", "failed", "no rows"),
        ("sys.exit(99)", "skipped", "means skip"),
        ("sys.exit()", "succeeded", ""),
        ("sys.stdout.close()", "succeeded", ""),
        ("raise KeyboardInterrupt", "failed", "KeyboardInterrupt"),
        ("return 'x' * 1_000_001", "failed", "over the limit of 1 MB"),
        ("yield", "failed", "generator"),
        ("import absent", "failed", "No module named 'absent'"),
    ],
)
def test_however_a_job_ends_only_its_own_run_is_affected(steps, body, state, reason):
    steps.write("jobs.py", f"import os, sys\ndef end(): {body}\ndef fine(): print('ok')")
    ended = steps.run(python="jobs:end", skip_exit_codes=[99])
    assert (ended.state, reason in ended.reason) == (state, True), ended.reason
    assert steps.run(python="jobs:fine").log == "ok\n"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_works_also_where_schedapp_is_not_installed(steps, foreign_python, method):
    steps.write(
        "jobs.py",
        f"""
        import multiprocessing, schedapp
        env = schedapp.TaskEnvironment("e")
        @env.task
        def square(number): return number * number
        def work():
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                return pool.map(square, [2, 3])
        """,
    )
    assert steps.run(python="jobs:work", interpreter=foreign_python).value == [4, 9]


@pytest.mark.parametrize(
    "body",
    [
        "import threading, time; threading.Thread(target=time.sleep, args=(60,)).start()",
        "import subprocess; subprocess.Popen(['sleep', '60'])",
        "import io, sys; sys.stdout = io.StringIO()",
        "global kept; kept = b'x' * 300_000_000",
    ],
)
def test_a_warm_process_with_leftovers_is_replaced(steps, body):
    steps.write("jobs.py", f"{PID}def run(litter):\n if litter: {body}\n return pid()")
    step = {"python": "jobs:run", "reuse": True, "background": "stop"}
    first, second, third = (steps.run(**step, context={"inputs": {"litter": n == 1}}).value for n in range(3))
    assert first == second != third


def test_a_quick_edit_of_the_same_size_is_seen_despite_cached_bytecode(steps):
    path = steps.write("jobs.py", "def version(): return 1")
    second = int(path.stat().st_mtime) - 5
    os.utime(path, (second, second + 0.1))
    os.utime(py_compile.compile(path), (second, second + 0.2))
    assert steps.run(python="jobs:version", reuse=True).value == 1
    path.write_text("def version(): return 2")
    os.utime(path, (second, second + 0.3))
    assert steps.run(python="jobs:version", reuse=True).value == 2


def test_an_edit_made_while_the_job_runs_is_seen_by_the_next_run(steps):
    steps.write("jobs.py", "def version():\n open('jobs.py', 'w').write('def version(): return 2')\n return 1")
    assert [steps.run(python="jobs:version", reuse=True).value for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_traceback_shows_only_the_jobs_frames(steps, prefix):
    source = f"""
        import schedapp
        env = schedapp.TaskEnvironment("e")
        @env.task
        def inner(): return 1 / 0
        @env.task
        {prefix}def outer(): inner()
        """
    stored = steps.write("stored/jobs.py", source).parent
    failed = steps.run(python="jobs:outer", stored=stored)
    frames = [line.strip() for line in failed.log.splitlines() if "File" in line]
    assert frames == ['File "jobs.py", line 7, in outer', 'File "jobs.py", line 5, in inner']
    assert failed.reason == "ZeroDivisionError: division by zero"


def test_unprintable_text_in_an_exception_or_a_result_can_be_stored(steps):
    text = r"'a\x00b\udcff \x1b[31m<script>'"
    steps.write("jobs.py", f"def fail(): print({text}); raise ValueError({text})\ndef give(): return {text}")
    assert steps.run(python="jobs:fail").reason == "ValueError: a b? <script>"
    assert b"\0" not in steps.run(python="jobs:give").output.encode()


def test_another_environment_keeps_its_own_packages_and_gets_none_of_ours(steps, foreign_python):
    steps.write(
        "jobs.py",
        """
        import importlib.util, only_theirs, pydantic, schedapp, schedapp.connectors
        from datetime import date
        env = schedapp.TaskEnvironment("e")
        @env.task(triggers=schedapp.Trigger.daily(timezone="Europe/London"))
        def work(day: date):
            ours = importlib.util.find_spec("django")
            return [only_theirs.double(day.year), pydantic.VERSION, ours, schedapp.ctx().run_id]
        """,
    )
    done = steps.run(python="jobs:work", interpreter=foreign_python, context={"inputs": {"day": "2027-01-02"}})
    assert done.value == [4054, "theirs", None, 1], done.log


def test_a_task_without_inputs_loads_nothing_slow(steps):
    steps.write(
        "jobs.py",
        """
        import sys, schedapp
        env = schedapp.TaskEnvironment("e", cache="auto")
        @env.task(triggers=schedapp.Trigger.hourly())
        def loaded(): return list(sys.modules)
        """,
    )
    slow = {"django", "celery", "pydantic", "croniter", "asyncio", "inspect", "dataclasses"}
    assert slow.isdisjoint(steps.run(python="jobs:loaded").value)


def test_a_missing_interpreter_is_named(steps):
    assert "Could not start /no/python" in steps.run(python="jobs:work", interpreter="/no/python").reason


def test_another_user_can_run_stored_code_that_lies_in_a_private_home(steps):
    probe = ["/usr/bin/python3", "-c", f"open({schedapp.__file__!r})"]
    if os.geteuid() or not Path(probe[0]).exists() or subprocess.run(probe, user="nobody", cwd="/").returncode:
        pytest.skip("needs root, and a Python and a checkout that other users can read")
    private = steps.write("private/jobs.py", "import os\ndef who(): return os.environ['USER']").parent
    private.chmod(0o700)
    done = steps.run(python="jobs:who", stored=private, user="nobody", workdir="/", interpreter=probe[0])
    assert done.value == "nobody", done.log


@pytest.mark.parametrize("size", [1, 900_000])
def test_a_child_that_dies_before_it_reads_its_task_costs_the_task_nothing(steps, size):
    steps.write("jobs.py", "import os\ndef pid(text): return os.getpid()")
    step = {"python": "jobs:pid", "reuse": True, "context": {"inputs": {"text": "x" * size}}}
    first = steps.run(**step).value
    os.kill(first, signal.SIGSTOP)
    eventually(lambda: psutil.Process(first).status() == psutil.STATUS_STOPPED)
    number = steps.start(**step)
    steps.run(shell="true")  # By now the request has been sent.
    os.kill(first, signal.SIGKILL)
    done = steps.wait(number)
    assert (done.state, done.value != first) == ("succeeded", True), done.reason


def test_a_child_that_dies_at_its_task_or_at_birth_does_not_get_it_again(steps):
    steps.write("jobs.py", f"{PID}def die(): print('began'); os.kill(pid(), 9)")
    steps.run(python="jobs:pid")
    died = steps.run(python="jobs:die")
    assert (died.state, died.log) == ("failed", "began\n")
    assert "exited with status 1" in steps.run(python="jobs:pid", interpreter="false").reason


def test_an_alarm_that_a_job_leaves_set_does_not_reach_the_next(steps):
    steps.write("jobs.py", "import signal\ndef arm(): return signal.alarm(100)")
    assert [steps.run(python="jobs:arm", reuse=True).value for _ in range(2)] == [0, 0]
