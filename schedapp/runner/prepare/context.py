"""Where a job's process runs: its folder and account, and a clean environment."""

import json
import os
import pwd
import shlex
import tempfile
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from schedapp.runner.task import CannotStart, Project, Task
from schedapp.spec.base import variable_name
from schedapp.spec.step import StepSpec

# With the proxies, all that a job inherits from the worker, unless it runs in the worker's own project.
_LOCALE = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ")
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", *_LOCALE)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")  # In either case.


@dataclass(slots=True)
class ExecutionContext:
    """Where a task runs, and as whom."""

    folder: str
    env_vars: dict[str, str]
    account: pwd.struct_passwd | None = None
    project: Project | None = None  # The worker's, if the step runs in it.
    original: str | None = None  # If `folder` holds stored files: the folder that it stands in for.

    def environment(self) -> dict[str, str]:
        own = _variables_of(self.account) if self.account else {}
        return (
            inherited_environment()
            | (self.project.variables if self.project else {})
            | own
            | with_proxies(self.env_vars)
        )

    def account_to_become(self) -> tuple[int, int, tuple[int, ...]] | None:
        if not (account := self.account) or account.pw_uid == os.geteuid():
            return None
        return account.pw_uid, account.pw_gid, tuple(os.getgrouplist(account.pw_name, account.pw_gid))

    def command(self, interpreter: str) -> list[str]:
        """Split a program from its options, as in `bash -eu`. A bare name is looked for on PATH."""
        is_one_path = os.path.isfile(self.find(interpreter))  # noqa: PTH113
        program, *options = [interpreter] if is_one_path else shlex.split(interpreter)
        return [str(self.find(program)) if "/" in program else program, *options]

    def find(self, name: str) -> Path:
        """Return the path that a key of the step names. What was not stored, such as .env, may be in the original."""
        paths = [Path(start, _expand_home(name, self.account)) for start in (self.folder, self.original) if start]
        return next(filter(os.path.exists, paths), paths[0])


@cache
def inherited_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    with suppress(KeyError):  # In a container, the worker's user may have no name.
        return _variables_of(pwd.getpwuid(os.geteuid())) | inherited
    return inherited


def _variables_of(account: pwd.struct_passwd) -> dict[str, str]:
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}


@cache
def _proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}


def with_proxies(variables: dict[str, str]) -> dict[str, str]:
    """Add the worker's proxies. A step's HTTP_PROXY also replaces `http_proxy`, which most programs would prefer."""
    own = {name.lower() for name in variables}
    return {name: value for name, value in _proxies().items() if name.lower() not in own} | variables


@cache
def proxy_credentials() -> list[str]:
    """Return each `user:password` of the worker's proxies, as written, as meant, and as `curl -v` shows it."""
    found = {address.split("://", 1)[-1].rpartition("@")[0] for address in _proxies().values()}
    pairs = sorted(pair for pair in found if pair.partition(":")[2])
    return [form for pair in pairs for form in (pair, unquote(pair), b64encode(unquote_to_bytes(pair)).decode())]


def execution_context_for(task: Task, stored: str | None = None) -> ExecutionContext:
    """`stored` holds the step's stored files, and stands in for its file's folder. A Django project stays in place."""
    step = task.step
    account = _account(step.user) if step.user else None
    # The deployed file's folder is only a default: a worker on another machine need not have it.
    folder = step.folder if step.folder and os.path.isdir(step.folder) else None  # noqa: PTH112
    if project := task.project if task.project and step.runs_in_own_project else None:
        task.secrets += project.secrets
    original = None
    if stored and not (project or step.django_settings) and not (step.workdir or "").startswith(("/", "~")):
        original = step.folder and str(Path(step.folder, step.workdir or ""))
        folder = str(ExecutionContext(stored, {}, original=step.folder).find(step.workdir or ""))
        if not Path(folder).is_dir():
            raise CannotStart(f"Its workdir {step.workdir} is neither among its stored files nor on this worker.")
    elif step.workdir:
        start = step.folder or (project.folder if project else task.own_folder)
        folder = str(Path(start, _expand_home(step.workdir, account)))
        if not Path(folder).is_dir():
            if step.workdir not in ("~", task.env_vars.get("HOME")):
                raise CannotStart(f"Its workdir {folder} does not exist on this worker.")
            folder = _folder_for_no_home()
    elif project:
        folder = project.folder
    elif folder is None and account and account.pw_uid != os.geteuid():
        folder = account.pw_dir if Path(account.pw_dir).is_dir() else "/"
    elif folder is None:
        folder = task.own_folder
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    execution = ExecutionContext(folder, {}, account, project, original)
    execution.env_vars = with_env_file(task, execution)
    return execution


def other_account(step: StepSpec) -> pwd.struct_passwd | None:
    """Return the account that the step runs as, unless that is the worker's."""
    account = _account(step.user) if step.user else None
    return account if account and account.pw_uid != os.geteuid() else None


def _folder_for_no_home() -> str:
    """As under cron, a user with no home can run a job. Not in /, where a command that tidies up would do harm."""
    if not Path(_empty_folder()).is_dir():  # /tmp has been cleaned.
        _empty_folder.cache_clear()
    return _empty_folder()


@cache
def _empty_folder() -> str:
    folder = tempfile.mkdtemp(prefix="schedapp-no-home-")
    Path(folder).chmod(0o555)
    return folder


def with_env_file(task: Task, execution: ExecutionContext) -> dict[str, str]:
    """Return the task's variables laid over its `env_file`'s, and mask those that a connector takes as secrets."""
    step, variables = task.step, task.env_vars
    for name in reversed(step.env_file or []):  # A later file overrides an earlier one.
        path = execution.find(name.removeprefix("-"))
        if not name.startswith("-") or path.exists():  # As in systemd, a dash marks a file that is optional.
            variables = _read_env_file(path) | variables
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
    """Return inputs, upstream outputs and any item as variables, for steps that have no arguments to take them in."""
    context = task.context
    inputs = context["inputs"] | ({context["time_input"]: context["scheduled_for"]} if context["time_input"] else {})
    item = {"SCHEDAPP_ITEM": _as_text(context["item"])} if "item" in context else {}
    return item | {
        f"SCHEDAPP_{kind}_{variable_name(name)}": _as_text(value)
        for kind, values in (("INPUT", inputs), ("OUTPUT", context["outputs"]), ("CONTEXT", context["custom_context"]))
        for name, value in values.items()
    }


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
