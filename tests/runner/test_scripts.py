"""A shell step's text behaves as it is written."""

import sys

import pytest

from schedapp.spec.definitions import Definitions
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import StepSpec

FAILS_HALFWAY = "cd /missing\nfalse\necho done\n"


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ('#!/bin/bash\nwords=(a b)\necho "${words[1]}"', "b"),
        ("#!/usr/bin/env bash\r\necho ${BASH_VERSION:+bash}", "bash"),
        ("\n#! /usr/bin/env -S bash -u\necho ${-//[^u]}", "u"),
        (f"#!{sys.executable}\nimport sys\nprint(sys.stdin.read() * 2)", "inin"),
        ("#!/bin/sh\nfalse\necho as it says", "as it says"),
    ],
)
def test_a_script_runs_under_the_program_on_its_first_line(steps, script, output):
    done = steps.run(shell=script, stdin="in")
    assert (done.state, done.value) == ("succeeded", output), done.reason


def test_a_missing_program_is_named(steps):
    assert "Could not start /bin/bsah" in steps.run(shell="#!/bin/bsah\ntrue").reason


def test_a_script_with_a_first_line_gets_large_values_and_keeps_its_line_numbers(steps):
    script = '#!/bin/bash\necho "${#SCHEDAPP_INPUT_A} $LINENO"'
    assert steps.run(shell=script, context={"inputs": {"a": "x" * 200_000}}).value == "200000 2"


def test_several_lines_stop_at_the_first_failure(steps):
    done = steps.run(shell=FAILS_HALFWAY)
    assert (done.state, "/missing" in done.reason, "done" in done.log) == ("failed", True, False)


@pytest.mark.parametrize("job", [{"shell": "false; echo done\n"}, {"shell": FAILS_HALFWAY, "interpreter": "sh"}])
def test_one_line_or_a_named_interpreter_carries_on_past_a_failure(steps, job):
    assert steps.run(**job).value == "done"


def test_a_first_line_beats_an_inherited_interpreter_but_not_the_steps_own():
    script = "#!/usr/bin/env python3\nprint(1)"
    in_steps = [
        {"name": "inherits", "shell": "true"},
        {"name": "chooses", "shell": script},
        {"name": "is told", "shell": script, "interpreter": "venv/bin/python"},
    ]
    jobs = [{"name": "several", "steps": in_steps}, {"name": "one", "shell": script}]
    parsed = Definitions.parse({"defaults": {"interpreter": "bash"}, "jobs": jobs}).jobs
    chosen = [step.get("interpreter") for job in parsed for step in job.resolved_steps()]
    assert chosen == ["bash", None, "venv/bin/python", None]


def test_a_python_program_shows_its_output_while_it_runs(steps):
    steps.write("script.py", "import time\nprint('first')\ntime.sleep(1000)")
    assert steps.printed(steps.start(shell=f"{sys.executable} script.py")) == ["first"]


def test_keys_that_could_have_no_effect_are_refused():
    for step in ({"shell": "true", "reuse": True}, {"http": "http://localhost/", "background": "stop"}):
        with pytest.raises(InvalidInput, match="no effect"):
            StepSpec.parse({"name": "s", **step})
    with pytest.raises(InvalidInput, match="container"):
        Definitions.parse({"jobs": [{"name": "j", "shell": "true", "image": "debian", "background": "leave"}]})


@pytest.mark.parametrize("interpreter", ["/bin/sh", "sh"])
def test_a_command_has_none_of_the_runners_descriptors_and_dies_of_a_closed_pipe(steps, interpreter):
    script = "for n in 3 4 5 6 7 8 9; do test -e /dev/fd/$n && echo $n is open; done; sh -c 'kill -PIPE $$'; echo $?"
    assert steps.run(shell=script, interpreter=interpreter).log == "141\n"
