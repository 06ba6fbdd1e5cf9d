"""Each attempt's peak memory is its own, and not the runner's or an earlier attempt's."""

import sys

import pytest

CODE = """
    import os

    def large(size=100_000_000):
        return len(b"x" * size) and os.getpid()

    def killed():
        large()
        os.kill(os.getpid(), 9)
"""


def test_a_command_has_that_of_its_largest_process_unless_it_is_too_small_to_tell(steps):
    large = steps.run(shell=f"{sys.executable} -c 'b\"x\" * 100_000_000'; true")
    assert 100e6 < large.peak_memory < 150e6
    assert (steps.run(shell="true").peak_memory or 0) < 8e6


@pytest.mark.parametrize("function", ["large", "killed"])
def test_a_python_step_has_one_however_it_ends(steps, function):
    steps.write("work.py", CODE)
    assert 100e6 < steps.run(python=f"work:{function}").peak_memory < 150e6


def test_a_warm_process_forgets_the_attempt_before(steps):
    steps.write("work.py", CODE)
    large, small = (steps.run(python="work:large", reuse=True, context={"inputs": {"size": n}}) for n in (10**8, 1))
    assert large.value == small.value
    assert (small.peak_memory or 0) < 50e6 < large.peak_memory
