"""Quick Python steps share a few warm children; slow ones each get their own."""

import json
import time
from contextlib import closing

import pytest

from schedapp.runner.line import PATIENCE_SECONDS, Lines
from schedapp.runner.runner import Runner
from schedapp.runner.task import Task
from schedapp.spec.step import StepSpec

CONTEXT = {"time_input": None, "shares_inputs": False, "outputs": {}}


@pytest.fixture
def runner():
    with closing(Runner(most_idle=8)) as made:
        yield made


def start(runner, folder, count, **inputs):
    (folder / "meet.py").write_text(
        "import os, time\n"
        "def meet(others):\n"
        "    open(f'here-{os.getpid()}', 'w').close()\n"
        "    while sum(name.startswith('here-') for name in os.listdir()) < others: time.sleep(0.01)\n"
        "    return os.getpid()\n"
    )
    step = StepSpec.parse({"name": "s", "python": "meet:meet"})
    for key in range(count):
        runner.start(Task(key, step, str(folder), {}, {}, CONTEXT | {"inputs": inputs}))


def outcomes(runner, count):
    deadline = time.monotonic() + 60
    while len(runner.outcomes) < count and time.monotonic() < deadline:
        runner.poll(0.1)
    return runner.outcomes


def test_steps_that_need_each_other_all_get_a_process(runner, tmp_path):
    start(runner, tmp_path, 6, others=6)
    assert len({json.loads(outcome.output) for outcome in outcomes(runner, 6).values()}) == 6


def test_a_step_stopped_while_it_waits_for_a_process_never_runs(runner, tmp_path):
    start(runner, tmp_path, 5, others=4)
    runner.stop(3, "cancelled", "No longer wanted.")
    states = {key: outcome.state for key, outcome in outcomes(runner, 5).items()}
    assert states == dict.fromkeys([0, 1, 2, 4], "succeeded") | {3: "cancelled"}
    assert len(list(tmp_path.glob("here-*"))) == 4


@pytest.mark.parametrize(("seconds_each", "grows"), [(0.0001, False), (0.005, True)])
def test_a_line_gets_more_children_only_if_its_own_steps_make_it_slow(seconds_each, grows):
    lines, key = Lines(), ("kind",)
    for _ in range(30):
        lines.join(key, None, None, 0)
    lines.note_pace(key, seconds_each, 5 * PATIENCE_SECONDS)
    assert bool(lines.out_of_patience(5 * PATIENCE_SECONDS)) == grows
    assert lines.out_of_patience(7 * PATIENCE_SECONDS) == [key]
