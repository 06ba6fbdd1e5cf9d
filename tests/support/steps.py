"""The runner with real child processes, and no database."""

import itertools
import json
import subprocess
import sys
import time
from textwrap import dedent
from types import SimpleNamespace

import pytest

from schedapp.runner.runner import Runner
from schedapp.runner.task import Task
from schedapp.spec.step import StepSpec

DUE = "2026-06-01T12:00:00+00:00"


class Steps:
    def __init__(self, folder):
        self.folder, self.runner, self._ids = folder, Runner(most_idle=4), itertools.count(1)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def start(self, context=None, stored=None, **keys):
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
            id=number,
            step=step,
            own_folder=str(self.folder / "own"),
            env_vars=step.env_vars,
            variables={"SCHEDAPP_RUN_ID": str(number)},
            context=facts | (context or {}),
            code=stored,
        )
        self.runner.start(task)
        return number

    def wait(self, number):
        deadline = time.monotonic() + 60
        while number not in self.runner.outcomes:
            assert time.monotonic() < deadline
            self.runner.poll(0.05)
        outcome = self.runner.outcomes.pop(number)
        log = b"".join(data for key, _, data in self.runner.outputs if key == number).decode(errors="replace")
        fields = {name: getattr(outcome, name) for name in outcome.__slots__}
        return SimpleNamespace(**fields, log=log, value=json.loads(outcome.output or "null"))

    def run(self, **keys):
        """Run one step to its end. The outcome also has its `log`, and its output as a `value`."""
        return self.wait(self.start(**keys))


@pytest.fixture
def steps(tmp_path):
    made = Steps(tmp_path)
    yield made
    made.runner.close()


@pytest.fixture(scope="session")
def foreign_python(tmp_path_factory):
    """A virtual environment without schedapp. It has a package that we lack, and its own `pydantic`."""
    folder = tmp_path_factory.mktemp("foreign")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "only_theirs.py").write_text("def double(number): return 2 * number")
    (packages / "pydantic.py").write_text("VERSION = 'theirs'")
    return str(folder / "bin/python")
