"""By default a Python step has a process of its own, which starts and exits as Python does."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.sites import is_gone


def test_nothing_that_one_job_changes_reaches_the_next(steps):
    code = """
        import decimal, logging, os, signal, time
        IMPORTED = time.time_ns()
        def meddle():
            decimal.getcontext().prec = 3
            os.umask(0o777)
            logging.getLogger().addHandler(logging.StreamHandler())
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        def look():
            sum = str(decimal.Decimal("1234.56") + 1)
            return [sum, os.umask(0), len(logging.root.handlers), signal.getsignal(signal.SIGTERM), IMPORTED]
    """
    steps.write("jobs.py", code)
    *before, first_import = steps.run(python="jobs:look").value
    assert steps.run(python="jobs:meddle").state == "succeeded"
    *after, second_import = steps.run(python="jobs:look").value
    assert (after, second_import > first_import) == (before, True)
    assert (before[0], before[2:]) == ("1235.56", [0, signal.SIG_DFL])


def test_each_process_has_its_own_random_numbers_and_no_descriptor_of_anothers(steps):
    steps.write("jobs.py", "import os, random\ndef run(): return [random.random(), len(os.listdir('/dev/fd'))]")
    numbers = [steps.start(python="jobs:run") for _ in range(4)]
    draws, descriptors = zip(*(steps.wait(number).value for number in numbers), strict=True)
    assert (len(set(draws)), set(descriptors)) == (4, {5})  # The standard three, its channel, and the listing.


@pytest.mark.parametrize(
    "code",
    [
        "def run(): threading.Thread(target=lambda: (time.sleep(0.2), save())).start()",
        "def run(): atexit.register(lambda: (time.sleep(0.2), save()))",
        "FILE = open('result', 'w')\ndef run(): FILE.write('saved')",
        "def run(): subprocess.Popen('sleep 0.2; printf saved > result', shell=True)",
        "FILE = open('result', 'w')\ndef run(): os.wait() if os.fork() else (FILE.write('saved'), sys.exit())",
        "def run(): sys.stdout = open('result', 'w'); threading.Timer(0.1, print, ['saved'], {'end': ''}).start()",
        "class Saver:\n def __del__(self, file=open): file('result', 'w').write('saved')\nIT = Saver()\ndef run(): 0",
        "def run(): os.kept = open('result', 'w'); os.kept.write('saved')",
        "def run(): os.kept = open('result', 'w'); os.kept.write('saved'); __import__('gc').freeze()",
        "def run(): atexit.register(lambda: setattr(os, 'kept', open('result', 'w')) or os.kept.write('saved'))",
        "from ctypes import *\nC = CDLL(None)\nC.fopen.restype = c_void_p\n"
        "def run(): C.fputs(b'saved', c_void_p(C.fopen(b'result', b'w')))",
    ],
    ids=["thread", "atexit", "open file", "child", "fork", "own stdout", "del", "elsewhere", "frozen", "late", "C"],
)
def test_work_that_outlasts_the_function_is_finished_before_the_verdict(steps, code):
    save = "def save(): pathlib.Path('result').write_text('saved')"
    steps.write("jobs.py", f"import atexit, os, pathlib, subprocess, sys, threading, time\n{save}\n{code}")
    assert (steps.run(python="jobs:run").state, (steps.folder / "result").read_text()) == ("succeeded", "saved")


FOR_EVER = """
    import atexit, threading
    def run():
        atexit.register(print, "tidied")
        threading.Thread(target=threading.Event().wait, name="poller").start()
"""


@pytest.mark.parametrize("reuse", [False, True])
def test_a_thread_that_is_waited_for_is_named(steps, reuse):
    steps.write("jobs.py", FOR_EVER)
    number = steps.start(python="jobs:run", reuse=reuse)
    assert steps.note(number) == "Its function has returned. Waiting for its threads: poller."
    steps.stop(number, "timed_out")
    done = steps.wait(number)
    assert (done.state, done.may_have_finished) == ("timed_out", False)


def test_stop_ends_threads_says_so_and_still_exits_properly(steps):
    steps.write("jobs.py", FOR_EVER)
    done = steps.run(python="jobs:run", background="stop")
    assert done.state == "succeeded"
    assert sorted(done.log.splitlines()) == ["Ended the threads that it left running: poller.", "tidied"]


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        "sys.stdout.reconfigure(encoding='utf-8')",
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer)",
        "sys.stdout = os.fdopen(sys.stdout.fileno(), 'w', 1)",
        "sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach())",
    ],
)
def test_a_module_may_set_up_its_own_standard_output(steps, change, reuse):
    steps.write("jobs.py", f"import codecs, io, os, sys\n{change}\ndef run(): print('heard')")
    runs = [steps.run(python="jobs:run", reuse=reuse) for _ in range(2)]
    assert [(done.state, done.log) for done in runs] == [("succeeded", "heard\n")] * 2


def test_an_interpreter_that_never_starts_is_ended_by_the_time_out_and_tried_again_for_others(steps):
    steps.write("slow", f'#!/bin/sh\nmkdir tried 2>&- && sleep 1000\nexec {sys.executable} "$@"').chmod(0o755)
    steps.write("jobs.py", "def run(): pass")
    timed, other = (steps.start(python="jobs:run", interpreter="./slow", **limit) for limit in ({"timeout": 0.2}, {}))
    assert (steps.wait(timed).state, steps.wait(other).state) == ("timed_out", "succeeded")


def test_a_job_that_garbles_its_channel_fails_alone(steps):
    code = """
        import os, stat, time
        def run():
            for descriptor in range(3, 20):
                if os.path.exists(f"/dev/fd/{descriptor}") and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                    os.write(descriptor, bytes([0, 0, 0, 1, 1]))
            time.sleep(1000)
    """
    steps.write("jobs.py", code)
    bystander = steps.start(shell="until [ -e go-on ]; do sleep 0.02; done")
    assert "unexpected ValueError" in steps.run(python="jobs:run").reason
    (steps.folder / "go-on").touch()
    assert steps.wait(bystander).state == "succeeded"
    (steps.spool / "errors").write_text("")


def test_a_process_that_fails_while_it_exits_is_no_success(steps):
    steps.write("jobs.py", "import atexit, os\ndef run(): atexit.register(os._exit, 7)")
    done = steps.run(python="jobs:run")
    assert (done.state, done.reason) == ("failed", "The Python process exited with status 7 after the step returned.")


@pytest.mark.parametrize(
    ("set_up", "printed"),
    [
        ("pass", "INFO:jobs:told\n"),
        ("logging.basicConfig(format='own %(message)s', level=logging.DEBUG)", "own hidden\nown told\n"),
        ("logging.basicConfig(level=logging.WARNING)", ""),
        ("log.addHandler(logging.StreamHandler())", "told\n"),
    ],
)
def test_logging_reaches_the_log_once_from_info_up_unless_the_job_sets_it_up(steps, set_up, printed):
    head = "import logging\nlog = logging.getLogger(__name__)"
    steps.write("jobs.py", f"{head}\ndef run(): {set_up}; log.debug('hidden'); log.info('told')")
    assert [steps.run(python="jobs:run").log for _ in range(2)] == [printed] * 2


def test_a_warm_process_is_shared_only_by_the_same_function_and_secrets(steps):
    steps.write("jobs.py", "import os\ndef one(): return os.getpid()\ndef other(): return os.getpid()")
    step = {"python": "jobs:one", "reuse": True, "env_vars": {"KEY": "first-key"}, "masked": ["first-key"]}
    changes = [{}, {"python": "jobs:other"}, {"env_vars": {"KEY": "second-key"}}, {"masked": []}, {"reuse": False}]
    pids = [steps.run(**step | change).value for change in changes]
    assert (len(set(pids)), steps.run(**step).value) == (len(changes), pids[0])


def test_a_package_that_is_added_to_the_environment_is_found_at_once(steps, foreign_python):
    [packages] = Path(foreign_python).parents[1].glob("lib/*/site-packages")
    steps.write("jobs.py", "def run(): import added_later")
    assert "No module named" in steps.run(python="jobs:run", interpreter=foreign_python).reason
    (packages / "added.pth").write_text(str(steps.write("elsewhere/added_later.py", "").parent))
    assert steps.run(python="jobs:run", interpreter=foreign_python).state == "succeeded"


def test_a_dead_fork_server_takes_its_jobs_and_is_replaced(steps):
    steps.write("jobs.py", "import os, time\ndef run(nap=0): print(os.getpid(), os.getppid()); time.sleep(nap)")
    number = steps.start(python="jobs:run", context={"inputs": {"nap": 1000}})
    job, server = map(int, steps.printed(number))
    steps.run(python="jobs:run")  # The fork server reports in order, so the runner now knows the first one's pid.
    os.kill(server, signal.SIGKILL)
    assert (steps.wait(number).state, is_gone(job)) == ("lost", True)
    os.kill(int(steps.run(python="jobs:run").log.split()[1]), signal.SIGKILL)
    assert steps.run(python="jobs:run").state == "succeeded"


def test_what_an_interpreter_says_as_it_fails_to_start_is_the_reason(steps):
    steps.write("broken", "#!/bin/sh\necho no such environment >&2; exit 2").chmod(0o755)
    assert steps.run(python="jobs:run", interpreter="./broken").reason.endswith("no such environment")
