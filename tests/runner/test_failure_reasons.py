"""A failed command's reason quotes the last thing that it printed."""

import pytest


@pytest.mark.parametrize(
    ("command", "quoted"),
    [
        ("echo 'DeprecationWarning: old' >&2; echo 'FATAL: no database'", "FATAL: no database"),
        (r"printf 'a.py:1: DeprecationWarning: old\n  old()\n' >&2; echo 'FATAL: no database'", "FATAL: no database"),
        ("echo 'FATAL: no database'", "FATAL: no database"),
        (r"printf '1 of 9\r2 of 9\rstuck at 3\r\n'", "stuck at 3"),
        ("echo connecting; echo 'warning: slow' >&2; echo 'no database' >&2", "no database"),
    ],
)
def test_lines_that_come_at_once(steps, command, quoted):
    assert steps.run(shell=f"{command}; exit 1").reason == f"Exited with status 1: {quoted}"


@pytest.mark.parametrize(("first", "last"), [(">&2", ""), ("", ">&2")])
def test_the_later_line_is_quoted_whichever_its_stream(steps, first, last):
    wait = "until test -e go; do sleep 0.01; done; sleep 0.1"
    number = steps.start(shell=f"echo connecting {first}; {wait}; echo 'Warning: gave up' {last}; exit 1")
    steps.printed(number)
    steps.write("go", "")
    assert steps.wait(number).reason == "Exited with status 1: Warning: gave up"
