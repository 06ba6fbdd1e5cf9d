"""Imported lines beside Debian's cron, which runs on a fake clock and sees only this file's crontabs."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from schedapp.spec.job import JobSpec
from schedapp.timetable.cron.pattern import parse_cron
from schedapp.timetable.instants import to_instant
from tests.importers.support import read_as
from tests.support.installation import eventually
from tests.support.sites import is_gone

CRON = Path("/usr/sbin/cron")
# `sh` is process 1, so when its input is closed, cron and its jobs end with it.
IN_A_NAMESPACE = """
    mount -n --bind crontabs /etc/cron.d; mount -n --bind empty /etc/crontab
    for folder in /dev/shm /var/spool/cron /run; do mount -n -t tmpfs none $folder; done
    mkdir /var/spool/cron/crontabs /run/out; mount -n --bind out /run/out
    TZ=UTC faketime -f "@$1 x2" "$2" -f &
    read -r _
"""
SAME = [
    "* * * * *",
    "0 0 * * 6",
    "0 0 * * 0",
    "0 0 * * 7",
    "0 0 * * 5-7",
    "0 0 * jul Fri-SAT",
    "0 0 * * sun-tue",
    "0 0 1 * 6",  # Either day.
    "0 0 */2 * 6",  # Both, as one begins with a star.
    "0 0 1-31 * 1",
    "0 0 ? * 6",
    "*/90 */7 * * *",
    "10-50/20 9-17 * * 1-5",
    "0,30 0,09 1,16,31 1-6 *",
    *("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"),
]
DIFFERENT = [
    *("0 0 * * 6#3", "0 0 * * 6L", "0 0 L * *", "0 0 * * SATURDAY", "0 0 * JANUARY *", "@DAILY"),
    *("0/5 * * * *", "0 0 2/7 * *", "0 0 * * SAT-SUN", "0 0 * * 6-0"),
]
MOMENTS = ["2027-01-01", "2027-01-09", "2027-01-16", "2027-01-30", "2027-01-31", "2027-07-05 09:30", "2027-07-09"]


def imported(text):
    return read_as("crontab", text, timezone="UTC", system=True)


class Cron:
    """Runs the minute of `moment`. Its jobs know the folder `out` as /run/out."""

    def __init__(self, folder, moment, crontabs):
        self.out = folder / "out"
        (folder / "crontabs").mkdir(parents=True)
        self.out.mkdir()
        self.out.chmod(0o777)
        (folder / "empty").touch(0o600)
        # A file for each, since cron ignores the whole of one that has a line that it cannot read.
        for number, text in enumerate([*crontabs, "* * * * * root touch /run/out/began"]):
            (folder / f"crontabs/{number}").touch(0o600)
            (folder / f"crontabs/{number}").write_text(f'MAILTO=""\n{text}\n')
        start = f"{moment - timedelta(seconds=10):%F %T}"  # A cron that starts after the minute would miss it.
        command = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", IN_A_NAMESPACE, "sh", start]
        self.process = psutil.Popen([*command, CRON], cwd=folder, stdin=subprocess.PIPE)

    def _is_idle(self):
        """Whether cron has started all its jobs, and they have ended."""
        with suppress(psutil.NoSuchProcess):
            daemon = self.process.children()[0].children()[0].children()[0]  # Under `sh` and `faketime`.
            return daemon.status() == psutil.STATUS_SLEEPING and all(is_gone(job.pid) for job in daemon.children())

    def results(self):
        eventually(lambda: (self.out / "began").exists() and self._is_idle())
        return {path.name: path.read_text() for path in self.out.iterdir()}


@pytest.fixture
def cron(tmp_path):
    if os.geteuid() != 0 or not (shutil.which("faketime") and CRON.exists()):
        pytest.skip("this needs cron, faketime and root")

    def start(moment, crontabs):
        started = Cron(tmp_path / f"{moment:%j-%H%M}", moment, crontabs)
        stack.callback(started.process.communicate)
        return started

    with ExitStack() as stack:
        yield start


def test_a_line_is_due_when_cron_runs_it_or_else_the_import_says_so(cron):
    found = {f"{number}": imported(f"{each} root true") for number, each in enumerate(SAME + DIFFERENT)}
    expressions = {name: each.jobs[0]["triggers"][0]["cron"] for name, each in found.items()}
    lines = [f"{expression} root touch /run/out/{name}" for name, expression in expressions.items()]
    running = {moment: cron(moment, lines) for moment in map(datetime.fromisoformat, MOMENTS)}
    differing, ever_ran = set(), set()
    for moment, each in running.items():
        wall, ran = to_instant(moment.replace(tzinfo=UTC)), each.results().keys() - {"began"}
        due = {name for name, expression in expressions.items() if parse_cron(expression).next_from(wall) == wall}
        differing |= ran ^ due
        ever_ran |= ran
    assert {expressions[name] for name in differing} == set(DIFFERENT)
    assert {expressions[name] for name in found if found[name].notices} == set(DIFFERENT)
    assert {expressions[name] for name in ever_ran} >= set(SAME)


def test_a_command_prints_what_it_did_under_cron_or_else_the_import_says_so(cron, steps):
    who = 'echo "$SHELL $LOGNAME $HOME $(id -u) $(id -G)"'
    same = [
        f"@daily root {{ {who}; pwd; }}",
        f"@daily nobody {who}",  # Its home does not exist.
        f"HOME=/absent\n@daily root {who}",
        "HOME=/usr\nSHELL=/bin/bash\n@daily root echo $SHELL $PWD ${BASH_VERSION:+bash}",
        'A = two  words\nB=" a"\nC=$HOME/~ # c\nD=""\n@daily root echo "$A|$B|$C|${D-unset}"',
        "PATH=/bin\n@daily root echo $PATH",
        r"@daily root printf '\%s|' 'a\b' \; 5\%",
        r"@daily root cat OUT%one%%two \% three",
        "@daily root false; echo goes on",
    ]
    different = [
        r"@daily root printf \%s 'a\\b'",
        "A='a '\n@daily root echo \"$A|\"",
        "A=\n@daily root echo ran",
        'A="a"b"\n@daily root echo ran',
    ]
    texts = [text if "OUT" in text else f"{text} OUT" for text in same + different]
    running = cron(datetime(2027, 1, 1), [text.replace("OUT", f"> /run/out/{n}") for n, text in enumerate(texts)])
    found = [imported(text.replace("OUT", "")) for text in texts]
    ours = [steps.run(**JobSpec.parse(each.jobs[0]).resolved_steps()[0]) for each in found]
    theirs = running.results()
    assert [run.reason for run in ours if run.state != "succeeded"] == []
    expected = [True] * len(same) + [False] * len(different)
    assert [run.log == theirs.get(str(number)) for number, run in enumerate(ours)] == expected
    assert ["Debian" not in str(each.notices) for each in found] == expected
