"""Where a job's process runs: its folder and account, and a clean environment."""

import os
import pwd
import shlex
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from schedapp.runner.prepare.variables import account_variables, inherited_environment, read_env_file, with_proxies
from schedapp.runner.task import CannotStart, Project, Task
from schedapp.spec.step import StepSpec


@dataclass(slots=True)
class ExecutionContext:
    """Where a task runs, and as whom."""

    folder: str
    env_vars: dict[str, str]
    account: pwd.struct_passwd | None = None
    project: Project | None = None  # The worker's, if the step runs in it.
    original: str | None = None  # If `folder` holds stored files: the folder that it stands in for.

    def environment(self) -> dict[str, str]:
        own = account_variables(self.account) if self.account else {}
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
            variables = read_env_file(path) | variables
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
