"""The runner with real child processes, and no database."""

import itertools
import json
import secrets
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from schedapp.runner.client import RunnerClient
from schedapp.runner.prepare import launch_for
from schedapp.runner.task import CannotStart, Note, Outcome, Output, Task
from schedapp.spec.step import StepSpec

DUE = "2026-06-01T12:00:00+00:00"


class Steps:
    def __init__(self, folder):
        self.folder, self._ids, self._token = folder, itertools.count(1), secrets.randbits(62)
        self.spool = Path(tempfile.mkdtemp(prefix="schedapp-spool-"), "worker")
        self.runner = RunnerClient.start(self.spool, slots=4)
        self.records = defaultdict(list)  # By the number that `start` gave.

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def start(self, context=None, stored=None, masked=(), files=None, **keys):
        step, number = StepSpec.parse({"name": "main", "folder": str(self.folder), **keys}), next(self._ids)
        facts = {
            "job": "job",
            "step": "main",
            "run_id": number,
            "attempt": 1,
            "scheduled_for": DUE,
            "interval_start": DUE,
            "time_input": None,
            "shares_inputs": False,
            "handle": None,
            "stop": "",
            **{key: {} for key in ("inputs", "outputs", "labels", "annotations", "custom_context")},
        }
        task = Task(
            claim=(number, self._token),
            step=step,
            own_folder=str(self.folder / "own"),
            env_vars=step.env_vars,
            variables={"SCHEDAPP_RUN_ID": str(number)},
            context=facts | (context or {}),
            secrets=list(masked),
            code=stored,
            stored_files=files,
            timeout=step.timeout,
            timeout_reason="It timed out.",
        )
        try:
            self.runner.launch([launch_for(task)], 0)
        except CannotStart as error:
            self.records[number].append(Outcome("failed", str(error), never_started=True))
        return number

    def stop(self, number, state="cancelled", reason="It was stopped."):
        self.runner.stop((number, self._token), state, reason)

    def until(self, check):
        """Read the spool until `check` gives something, and return that."""
        deadline = time.monotonic() + 60
        while not (found := check()):
            assert time.monotonic() < deadline
            if select.select([self.runner.socket], [], [], 0.02)[0]:
                self.runner.socket.recv(4096)
            self.runner.check()
            for (number, _), record in self.runner.read():
                self.records[number].append(record)
        return found

    def of_kind(self, number, kind):
        return [record for record in self.records[number] if isinstance(record, kind)]

    def log(self, number):
        return b"".join(output.data for output in self.of_kind(number, Output)).decode(errors="replace")

    def printed(self, number, lines=1):
        """The words that it has printed, once there are that many lines."""
        return self.until(lambda: self.log(number).count("\n") >= lines and self.log(number)).split()

    def note(self, number):
        return self.until(lambda: self.of_kind(number, Note))[-1].text

    def wait(self, number):
        [outcome] = self.until(lambda: self.of_kind(number, Outcome))
        fields = {name: getattr(outcome, name) for name in outcome.__slots__}
        return SimpleNamespace(**fields, log=self.log(number), value=json.loads(outcome.output or "null"))

    def close(self):
        errors = (self.spool / "errors").read_text()
        self.runner.set_deadline(0)
        self.runner.remove()
        shutil.rmtree(self.spool.parent)
        assert errors == ""

    def run(self, **keys):
        """Run one step to its end. The outcome also has its `log`, and its output as a `value`."""
        return self.wait(self.start(**keys))


@pytest.fixture
def steps(tmp_path):
    made = Steps(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def foreign_python(tmp_path_factory):
    """A virtual environment without schedapp. It has a package that we lack, and its own `pydantic`."""
    folder = tmp_path_factory.mktemp("foreign")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "only_theirs.py").write_text("def double(number): return 2 * number")
    (packages / "pydantic.py").write_text("VERSION = 'theirs'")
    return str(folder / "bin/python")
