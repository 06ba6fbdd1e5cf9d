"""Where a job's process runs: its folder and account, and a clean environment."""

import json
import os
import pwd
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from schedapp.runner.task import CannotStart, Task
from schedapp.spec.base import variable_name

# All that a job inherits from the worker. The server's own settings and credentials are not among it.
_LOCALE = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ")
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", *_LOCALE)


@dataclass(slots=True)
class ExecutionContext:
    """Where a task runs, and as whom."""

    folder: str
    env_vars: dict[str, str]
    account: pwd.struct_passwd | None = None

    def environment(self) -> dict[str, str]:
        if not (account := self.account):
            return inherited_environment() | self.env_vars
        own = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
        return inherited_environment() | own | self.env_vars

    def account_to_become(self) -> tuple[int, int, tuple[int, ...]] | None:
        if not (account := self.account) or account.pw_uid == os.geteuid():
            return None
        return account.pw_uid, account.pw_gid, tuple(os.getgrouplist(account.pw_name, account.pw_gid))

    def command(self, interpreter: str) -> list[str]:
        """Split a program from its options, as in `bash -eu`. A bare name is looked for on PATH."""
        whole = Path(self.folder, _expand_home(interpreter, self.account))
        program, *options = [interpreter] if os.path.isfile(whole) else shlex.split(interpreter)  # noqa: PTH113
        return [str(Path(self.folder, _expand_home(program, self.account))) if "/" in program else program, *options]


@cache
def inherited_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in INHERITED if name in os.environ}


def execution_context_for(task: Task) -> ExecutionContext:
    step = task.step
    account = _account(step.user) if step.user else None
    # The deployed file's folder is only a default: a worker on another machine need not have it.
    folder = step.folder if step.folder and os.path.isdir(step.folder) else None  # noqa: PTH112
    if step.workdir:
        folder = str(Path(step.folder or task.own_folder, _expand_home(step.workdir, account)))
        if not Path(folder).is_dir():
            raise CannotStart(f"Its workdir {folder} does not exist on this worker.")
    elif folder is None and account and account.pw_uid != os.geteuid():
        folder = account.pw_dir if Path(account.pw_dir).is_dir() else "/"
    elif folder is None:
        folder = task.own_folder
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    return ExecutionContext(folder, with_env_file(task, folder, account), account)


def with_env_file(task: Task, folder: str, account: pwd.struct_passwd | None) -> dict[str, str]:
    """Return the task's variables laid over its `env_file`'s, and mask those that a connector takes as secrets."""
    step, variables = task.step, task.env_vars
    if step.env_file:
        variables = _read_env_file(Path(folder, _expand_home(step.env_file, account))) | variables
    if step.connector:
        task.secrets += [variables[name] for name in step.connector.secrets.values() if variables.get(name)]
    return variables


def give_folder(folder: str, user_id: int) -> None:
    for path in (*Path(folder).rglob("*"), Path(folder)):  # The folder last, so that the user cannot reach in before.
        os.chown(path, user_id, -1)


def _account(name: str) -> pwd.struct_passwd:
    try:
        account = pwd.getpwuid(int(name)) if name.isdecimal() else pwd.getpwnam(name)
    except KeyError:
        raise CannotStart(f"There is no user {name} on this worker.") from None
    if os.geteuid() not in (0, account.pw_uid):
        raise CannotStart(f"This worker cannot become the user {name}; only one that runs as root can.")
    return account


def _expand_home(path: str, account: pwd.struct_passwd | None) -> Path:
    if account and path.partition("/")[0] == "~":
        return Path(account.pw_dir + path[1:])
    return Path(path).expanduser()


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", "it is not UTF-8")
        raise CannotStart(f"Could not read its env_file {path}: {why}.") from None
    for line in lines:
        if line.error or (line.key and line.value is None):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise CannotStart(f"Line {number} of its env_file {path} is not NAME=value.")
    return {line.key: line.value or "" for line in lines if line.key}


def input_variables(task: Task) -> dict[str, str]:
    """Return inputs and upstream outputs as variables, for steps that have no arguments to take them in."""
    context = task.context
    inputs = context["inputs"] | ({context["time_input"]: context["scheduled_for"]} if context["time_input"] else {})
    return {
        f"SCHEDAPP_{kind}_{variable_name(name)}": _as_text(value)
        for kind, values in (("INPUT", inputs), ("OUTPUT", context["outputs"]), ("CONTEXT", context["custom_context"]))
        for name, value in values.items()
    }


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
