"""The command that runs a step in its `image`, through Podman or Docker.

The container sees nothing of the worker but its `mounts`, its stored files and, for a Python step, schedapp and the
stored code.
"""

import os
import secrets
import shlex
import shutil
import stat
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from schedapp.runner.frames import frame
from schedapp.runner.prepare.context import ExecutionContext, with_env_file
from schedapp.runner.prepare.requests import CHILD, request_for
from schedapp.runner.prepare.shell import SHELL_DEFAULTS, shell_call
from schedapp.runner.prepare.step_kinds import CALLS, SCRIPTS
from schedapp.runner.prepare.stored_files import VARIABLE, names_in, private_copy
from schedapp.runner.prepare.variables import with_proxies
from schedapp.runner.task import CannotStart, Launch, Task
from schedapp.spec.placement import split_mount

_PACKAGE = Path(__file__).parents[2]
_LONGEST_LINE_BYTES = 60_000  # The engines read no longer line from a file of variables.
# No engine but Podman passes a socket in, so the step's channel is a file: it reads its request and appends its reply.
_EXCHANGE = "/run/schedapp-exchange"
# Its first five arguments run in_container.sh, and are left out if the image has no shell.
_RUN_CHILD = f"""import os, sys
channel = os.open({_EXCHANGE!r}, os.O_RDWR)
os.set_inheritable(channel, True)
wrapper = sys.argv[1:6] if os.path.exists(sys.argv[1]) else []
command = [*wrapper, sys.executable, *sys.argv[6:], str(channel)]
os.execv(command[0], command)"""
_STORED_FILES = "/run/schedapp-files"
# An image that was built from the same folder has the scripts already, and all that they need.
_ENTER_IF_MISSING = f'for each in {{}}; do [ -e "$each" ] && exec "$@"; done; cd {_STORED_FILES} && exec "$@"'


def in_container(task: Task, kind: str, launch: Launch) -> None:
    """Fill in the launch of a container that is used for this attempt only."""
    engine = _find_engine()
    launch.folder = launch.scratch = tempfile.mkdtemp(prefix="schedapp-container-")
    step, name = task.step, f"schedapp-{task.claim[0]}-{secrets.token_hex(4)}"
    scripts = [each for each in names_in(task.stored_files) if each in (step.shell or "")] if task.stored_files else []
    stored = _share_stored_files(task, launch.folder) if step.include or scripts or step.mounts else None
    usual = step.folder or task.own_folder
    # Without `include`, a mount is of the original wherever the worker has that.
    start, other = (stored, usual) if stored and step.include else (usual, stored)
    on_worker = ExecutionContext(start, {}, original=other)
    variables = with_proxies(with_env_file(task, on_worker))
    exchange, reply_at = Path(launch.folder, "exchange"), 0
    wrapper = ["/bin/sh", "-c", Path(__file__).with_name("in_container.sh").read_text(), "sh", step.background]
    if kind in SCRIPTS:
        call = shell_call(task, SCRIPTS[kind](step), shlex.split, launch.folder)
        if stored and scripts and not (step.include or step.workdir):
            wrapper = ["/bin/sh", "-c", _ENTER_IF_MISSING.format(shlex.join(scripts)), "sh", *wrapper]
        variables = SHELL_DEFAULTS | variables | call.variables
        # An image that is not asked for a shell may have none.
        program, *arguments = [*wrapper, *call.command] if call.is_posix_shell else call.command
        mounts = [_share(call.scratch)] if call.scratch else []
    elif step.args is not None:
        # With no script to name them in, only the files of values that are too large for a variable are made.
        call = shell_call(task, "", shlex.split, launch.folder)
        variables = SHELL_DEFAULTS | variables | call.variables
        program, arguments = step.entrypoint or "", step.args
        mounts = [_share(call.scratch)] if call.scratch else []
    else:
        program, *flags = shlex.split(step.interpreter or "python3")
        arguments = ["-c", _RUN_CHILD, *wrapper, *flags, CHILD]
        execution = ExecutionContext(".", variables)
        reply_at = exchange.write_bytes(frame(request_for(task, CALLS[kind](task, execution), execution)))
        exchange.chmod(0o666)  # For whichever user the image has. Its folder keeps this machine's users out.
        mounts = [f"{exchange}:{_EXCHANGE}:z", *(f"{path}:{path}:ro" for path in (_PACKAGE, task.code) if path)]
    mounts += [_mount(mount, on_worker) for mount in step.mounts]
    if stored:
        mounts.append(f"{stored}:{_STORED_FILES}:z")
    # Values never go on the command line, which every user of the machine can read.
    by_name = {name: value for name, value in variables.items() if not _fits_a_line(value)}
    options = [f"--name={name}", *_options(task, engine)]
    if launch.stdin is not None:
        options.append("--interactive")
    options += [f"--env={variable}" for variable in by_name]
    options += [f"--volume={mount}" for mount in mounts]
    options += [f"--entrypoint={program}"] if program else []
    launch.command = (engine, "run", *options, step.image or "", *arguments)
    launch.environment = {name: value for name, value in os.environ.items() if not name.startswith("SCHEDAPP_")}
    launch.environment |= by_name
    launch.container = {
        "image": step.image,
        "variables": "".join(f"{key}={value}\n" for key, value in variables.items() if key not in by_name),
        "removal": [engine, "rm", "--force", name],  # Killing the engine's command leaves its container running.
        "exchange": str(exchange),
        "reply_at": reply_at,
    }


def _options(task: Task, engine: str) -> list[str]:
    step, context = task.step, task.context
    labels = context["labels"] | {"schedapp.job": context["job"], "schedapp.run": context["run_id"]}
    # Without --init the step would be process 1, which TERM does not end. The engine's log would not be masked.
    options = ["--rm", "--init", "--log-driver=none", "--stop-timeout=0"]
    options += [_annotation(engine, f"{key}={value}") for key, value in context["annotations"].items()]
    options += [f"--label={key}={value}" for key, value in labels.items()]
    memory = step.resources and step.resources.memory_bytes
    cpus = step.resources and step.resources.cpu and min(step.resources.cpu, os.cpu_count() or 1)
    workdir = step.workdir or (step.include and _STORED_FILES)
    chosen = {"workdir": workdir, "user": step.user, "cpus": cpus, "memory": memory, "memory-swap": memory}
    return options + [f"--{name}={value}" for name, value in chosen.items() if value]


def _find_engine() -> str:
    chosen = os.environ.get("SCHEDAPP_CONTAINER_ENGINE")
    for name in [chosen] if chosen else ["podman", "docker"]:
        if found := shutil.which(name):
            return found
    missing = f"{chosen}, which SCHEDAPP_CONTAINER_ENGINE names, is not" if chosen else "neither Podman nor Docker is"
    raise CannotStart(f"It needs a container engine for its image, and {missing} installed on this worker.")


def _annotation(engine: str, pair: str) -> str:
    if "--annotation " not in _help(engine):  # Docker before 24.
        return f"--label={pair}"
    if "--annotation strings " in _help(engine) and set(pair) & set(',"\n'):  # An older Podman reads it as CSV.
        pair = '"{}"'.format(pair.replace('"', '""'))
    return f"--annotation={pair}"


@cache
def _help(engine: str) -> str:
    return subprocess.run([engine, "run", "--help"], capture_output=True).stdout.decode(errors="replace")


def _share_stored_files(task: Task, scratch: str) -> str | None:
    """Return a copy that any user in the image can write in. Its parent keeps this machine's users out."""
    if not task.stored_files:
        return None
    copy = private_copy(task.stored_files, scratch)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o777 if path.stat().st_mode & stat.S_IXUSR else 0o666)
    task.variables[VARIABLE] = _STORED_FILES
    return str(copy)


def _mount(mount: str, on_worker: ExecutionContext) -> str:
    source, target, options = split_mount(mount)
    path = on_worker.find(source)
    if not path.exists():  # Docker would make an empty folder in its place.
        raise CannotStart(f"Its mount {path} does not exist on this worker.")
    return ":".join(filter(None, (str(path.resolve()), target, options)))


def _share(folder: str) -> str:
    """Return a mount of the folder that any user in the image can read. Its parent keeps this machine's users out."""
    for path in (Path(folder), *Path(folder).iterdir()):
        path.chmod(0o755)
    return f"{folder}:{folder}:ro,z"


def _fits_a_line(value: str) -> bool:
    return "\n" not in value and "\r" not in value and len(value.encode()) < _LONGEST_LINE_BYTES
