"""The command of a shell step, with its inputs and upstream outputs: in variables, or in files where those won't do."""

import re
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from schedapp.runner.prepare.variables import input_variables, unfit_for_environment
from schedapp.runner.task import CannotStart, Task
from schedapp.spec.step import has_several_lines, shebang_of

_POSIX_SHELL = re.compile(r"(?:^|[/ ])(?:ba|da|a|k|z)?sh(?: |$)")
# The step's own variables beat these. Python would otherwise hold its output back until it exits.
SHELL_DEFAULTS = {"PYTHONUNBUFFERED": "1"}


@dataclass(slots=True)
class ShellCall:
    command: list[str]
    variables: dict[str, str]
    is_posix_shell: bool
    scratch: str | None = None  # Holds its files, if it has any.


def shell_call(task: Task, text: str, split: Callable[[str], list[str]], inside: str | None = None) -> ShellCall:
    """`split` turns an `interpreter` into a command. Any files go in a new private folder, in `inside` if given."""
    values = input_variables(task)
    shebang = None if task.step.interpreter else shebang_of(text)
    if task.step.interpreter:
        program = split(task.step.interpreter)
    elif shebang:
        program = shebang.split()
    else:
        program = ["/bin/sh", "-e"] if has_several_lines(text) else ["/bin/sh"]
    is_posix_shell = bool(_POSIX_SHELL.search(" ".join(program)))
    unfit = unfit_for_environment(values) if values else set()
    if not unfit and not shebang and "SCHEDAPP_FILE_" not in text:
        return ShellCall([*program, "-c", text], task.variables | values, is_posix_shell)

    named = set(re.findall(r"SCHEDAPP_\w+", text))
    files = {_as_file(name): value for name, value in values.items() if name in unfit or _as_file(name) in named}
    prelude = "".join(_assignment(name, values[name], is_posix_shell) for name in sorted(unfit & named))
    scratch = tempfile.mkdtemp(prefix="schedapp-values-", dir=inside)
    paths = {name: _write(scratch, name, value) for name, value in files.items()}
    # On the line of the script's first command, so that its line numbers stay true.
    sourcing = f". {shlex.quote(_write(scratch, 'prelude', prelude))}; " if prelude else ""
    if shebang:
        first_line, _, rest = text.lstrip().partition("\n")
        command = [*program, _write(scratch, "script", f"{first_line}\n{sourcing}{rest}")]
    else:
        command = [*program, "-c", sourcing + text]
    # Not just left unset, which a script would take for an empty value.
    notices = {name: f"(Not in this variable: read the file that {_as_file(name)} names.)" for name in unfit}
    return ShellCall(command, task.variables | values | notices | paths, is_posix_shell, scratch)


def _write(folder: str, name: str, text: str) -> str:
    Path(folder, name).write_bytes(text.encode())
    return f"{folder}/{name}"


def _as_file(name: str) -> str:
    return name.replace("SCHEDAPP_", "SCHEDAPP_FILE_", 1)


def _assignment(name: str, value: str, is_posix_shell: bool) -> str:
    """Return a line that sets a variable in the shell without exporting it, which lifts the limit on its size."""
    if "\0" in value or not is_posix_shell:
        why = "holds NUL, which no variable can" if "\0" in value else "is too large for a variable"
        raise CannotStart(f"The value of {name} {why}. Read the file that {_as_file(name)} names instead.")
    return f"unset {name}; {name}={shlex.quote(value)}\n"
