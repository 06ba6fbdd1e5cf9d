"""Gives a shell step its inputs and upstream outputs: in variables, and in files where a variable will not do."""

import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from schedapp.runner.launch import CannotStart, Site, give_folder, start_command
from schedapp.runner.requests import shell_variables
from schedapp.runner.task import Task

# Linux starts no program with a variable of over 128 KiB, and every system limits their total.
_LONGEST_VARIABLE_BYTES = 130_000
_ALL_VARIABLES_BYTES = os.sysconf("SC_ARG_MAX") // 2
_POSIX_SHELL = re.compile(r"(?:^|[/ ])(?:ba|da|a|k|z)?sh(?: |$)")
_PRELUDE = "prelude"


@dataclass(slots=True)
class ShellCall:
    command: str
    variables: dict[str, str]
    scratch: tempfile.TemporaryDirectory[str] | None = None  # Holds its files, if it has any.


def start_shell(task: Task, site: Site) -> tuple[subprocess.Popen[bytes], tempfile.TemporaryDirectory[str] | None]:
    """Also returns the folder of its files, to be removed when it ends."""
    call = shell_call(task)
    if call.scratch and site.account:
        give_folder(call.scratch.name, site.account.pw_uid)
    return start_command(task, site, call.variables, call.command), call.scratch


def shell_call(task: Task, inside: str | None = None) -> ShellCall:
    """Any files go in a new private folder, in `inside` or else the usual place."""
    command, values = task.step.shell or "", shell_variables(task)
    unfit = _unfit(values) if values else set()
    if not unfit and "SCHEDAPP_FILE_" not in command:
        return ShellCall(command, task.variables | values)
    named = set(re.findall(r"SCHEDAPP_\w+", command))
    files = {_as_file(name): value for name, value in values.items() if name in unfit or _as_file(name) in named}
    if assigned := sorted(unfit & named):
        files[_PRELUDE] = "".join(_assignment(task, name, values[name]) for name in assigned)
    scratch = tempfile.TemporaryDirectory(prefix="schedapp-values-", dir=inside, ignore_cleanup_errors=True)
    paths = {name: f"{scratch.name}/{name}" for name in files}
    for name, text in files.items():
        Path(paths[name]).write_bytes(text.encode())
    if assigned:
        command = f". {shlex.quote(paths.pop(_PRELUDE))}; {command}"
    # Not just left unset, which a script would take for an empty value.
    notices = {name: f"(Not in this variable: read the file that {_as_file(name)} names.)" for name in unfit}
    return ShellCall(command, task.variables | values | notices | paths, scratch)


def _as_file(name: str) -> str:
    return name.replace("SCHEDAPP_", "SCHEDAPP_FILE_", 1)


def _unfit(values: dict[str, str]) -> set[str]:
    """Those that the environment cannot hold. The smallest get what room there is."""
    unfit, room = set(), _ALL_VARIABLES_BYTES
    for size, name in sorted((len(f"{name}={value}".encode()), name) for name, value in values.items()):
        if size > min(room, _LONGEST_VARIABLE_BYTES) or "\0" in values[name]:
            unfit.add(name)
        else:
            room -= size
    return unfit


def _assignment(task: Task, name: str, value: str) -> str:
    """A shell's own variable has no limit, so long as it is not exported."""
    if "\0" in value or not _POSIX_SHELL.search(task.step.interpreter or "sh"):
        why = "holds NUL, which no variable can" if "\0" in value else "is too large for a variable"
        raise CannotStart(f"The value of {name} {why}. Read the file that {_as_file(name)} names instead.")
    return f"unset {name}; {name}={shlex.quote(value)}\n"
