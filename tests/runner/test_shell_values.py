"""A shell step gets every input and upstream output, whatever the environment can hold."""

import hashlib
from pathlib import Path

import pytest

LARGE = "it's $(é) \\\n" * 15_000


def digest(text):
    return hashlib.md5(text.encode()).hexdigest() + "  -"


@pytest.mark.parametrize("interpreter", [None, "bash -eu"])
@pytest.mark.parametrize("kind", ["input", "output"])
def test_a_large_value_is_in_its_variable(steps, kind, interpreter):
    command = f'printf %s "$SCHEDAPP_{kind.upper()}_A" | md5sum'
    done = steps.run(shell=command, interpreter=interpreter, context={f"{kind}s": {"a": LARGE}})
    assert done.value == digest(LARGE), done.reason


@pytest.mark.parametrize("value", ["small\n", "a\0b", LARGE], ids=len)
def test_any_value_is_in_a_private_file_that_goes_with_the_step(steps, value):
    command = 'stat -c "%n %a" "${SCHEDAPP_FILE_OUTPUT_A%/*}"; md5sum < "$SCHEDAPP_FILE_OUTPUT_A"'
    done = steps.run(shell=command, context={"outputs": {"a": value}})
    folder, mode = done.log.split()[:2]
    assert (done.value, mode) == (digest(value), "700")
    assert not Path(folder).exists()


def test_a_step_starts_however_much_it_is_given_and_a_script_never_finds_a_value_empty(steps):
    outputs = {"small": "kept", "nul": "\0"} | {f"s{n}": "x" * 100_000 for n in range(40)}
    steps.write("show.sh", 'echo "$SCHEDAPP_OUTPUT_SMALL $SCHEDAPP_OUTPUT_NUL" $(wc -c < "$SCHEDAPP_FILE_OUTPUT_NUL")')
    done = steps.run(shell="sh show.sh", context={"outputs": outputs})
    assert done.value == "kept (Not in this variable: read the file that SCHEDAPP_FILE_OUTPUT_NUL names.) 1"


@pytest.mark.parametrize(("value", "interpreter"), [("a\0b", None), (LARGE, "python3")], ids=["nul", "no shell"])
def test_a_command_that_names_a_variable_which_cannot_be_set_is_told_of_the_file(steps, value, interpreter):
    done = steps.run(shell="echo $SCHEDAPP_OUTPUT_A", interpreter=interpreter, context={"outputs": {"a": value}})
    assert done.never_started and "SCHEDAPP_FILE_OUTPUT_A" in done.reason


@pytest.mark.parametrize("size", [1_000_000, 1_000_001, 3_000_000])
def test_a_last_line_is_the_output_up_to_the_limit(steps, size):
    line = f"head -c {size} /dev/zero | tr '\\0' x"
    done = steps.run(shell=f"echo first; {line}; printf '\\n\\n \\n'")
    assert (done.state, done.value) == ("succeeded", "x" * size if size == 1_000_000 else None)
    assert ("over 1 MB" in done.reason) == (size > 1_000_000)
    assert steps.run(shell=f"{line}; echo; printf 'a '; sleep 0.01; printf b").value == "a b"
