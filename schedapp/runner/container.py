"""Runs a step in its `image`, through the command line of Podman or Docker.

The container sees nothing of the worker but its `mounts` and, for a Python step, schedapp and the stored code.
"""

import marshal
import os
import secrets
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from schedapp.runner.launch import CHILD, CannotStart, Site, standard_input, with_env_file
from schedapp.runner.requests import request_for
from schedapp.runner.shell import ShellCall, shell_call
from schedapp.runner.task import Outcome, Task
from schedapp.spec.placement import split_mount

_PACKAGE = Path(__file__).parents[1]
_ENGINE_FAILED, _KILLED = 125, 137
_LONGEST_LINE_BYTES = 60_000  # The engines read no longer line from a file of variables.
_LONGEST_REPLY_BYTES = 8_000_000
# No engine but Podman passes a socket in, so the child's channel is a file: it reads its request and appends its reply.
_EXCHANGE = "/run/schedapp-exchange"
_RUN_CHILD = (
    f"import os, sys; channel = os.open({_EXCHANGE!r}, os.O_RDWR); os.set_inheritable(channel, True);"
    " os.execv(sys.executable, [sys.executable, *sys.argv[1:], str(channel)])"
)


class Container:
    """One attempt's container. It is never reused."""

    def __init__(self, task: Task) -> None:
        self._task, self._engine = task, _find_engine()
        self._name = f"schedapp-{task.id}-{secrets.token_hex(4)}"
        self._scratch = tempfile.TemporaryDirectory(prefix="schedapp-container-")
        self._exchange, self._request_size = Path(self._scratch.name, "exchange"), 0
        self._call: ShellCall | None = None  # Its files last as long as it is held.
        # Killing the engine's command leaves its container running.
        script = '"$0" rm --force "$1"; rm -r "$2"'
        self.removal = ["/bin/sh", "-c", script, self._engine, self._name, self._scratch.name]

    def start(self) -> subprocess.Popen[bytes]:
        task, step = self._task, self._task.step
        folder = step.folder or task.own_folder
        variables = with_env_file(task, folder, None)
        program, *flags = shlex.split(step.interpreter or ("python3" if step.shell is None else "/bin/sh"))
        if step.shell is not None:
            self._call = shell_call(task, self._scratch.name)
            variables = variables | self._call.variables
            arguments = [*flags, "-c", self._call.command]
            mounts = [_share(self._call.scratch.name)] if self._call.scratch else []
        else:
            arguments = ["-c", _RUN_CHILD, *flags, CHILD]
            mounts = self._write_request(request_for(task, Site(".", variables)))
        mounts += [_mount(mount, folder) for mount in step.mounts]
        # Values never go on the command line, which every user of the machine can read.
        by_name = {name: value for name, value in variables.items() if not _fits_a_line(value)}
        with ExitStack() as files:
            listing = files.enter_context(tempfile.TemporaryFile())
            listing.write("".join(f"{k}={v}\n" for k, v in variables.items() if k not in by_name).encode())
            listing.seek(0)
            command = [
                *(self._engine, "run", *self._options(), f"--env-file=/dev/fd/{listing.fileno()}"),
                *(f"--env={name}" for name in by_name),
                *(f"--volume={mount}" for mount in mounts),
                *(f"--entrypoint={program}", step.image or "", *arguments),
            ]
            return subprocess.Popen(
                command,
                cwd=self._scratch.name,
                env={name: value for name, value in os.environ.items() if not name.startswith("SCHEDAPP_")} | by_name,
                stdin=standard_input(step.stdin, files),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[listing.fileno()],
                bufsize=0,
                start_new_session=True,
            )

    def remove(self) -> None:
        """Blocks until it is gone."""
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(self.removal, capture_output=True, timeout=60, start_new_session=True)

    def reply(self) -> dict[str, Any] | None:
        """What a Python step's child answered, if it got that far."""
        with suppress(OSError, EOFError, ValueError, TypeError), self._exchange.open("rb") as file:
            file.seek(self._request_size + 4)
            return dict(marshal.loads(file.read(_LONGEST_REPLY_BYTES)))
        return None

    def failure(self, code: int, complaint: str) -> Outcome | None:
        """For exit statuses that are the engine's doing rather than the step's."""
        step = self._task.step
        if code == _KILLED and step.resources and step.resources.memory:
            reason = f"Its container was killed, most likely for passing its memory limit of {step.resources.memory}."
            return Outcome("failed", reason, code)
        if code in (_ENGINE_FAILED, _ENGINE_FAILED + 1, _ENGINE_FAILED + 2) and complaint.startswith("Error"):
            return Outcome(
                "failed", f"Could not start it in the image {step.image}. {complaint}", code, never_started=True
            )
        return None

    def close(self) -> None:
        if self._call and self._call.scratch:
            self._call.scratch.cleanup()
        self._scratch.cleanup()

    def _options(self) -> list[str]:
        step, context = self._task.step, self._task.context
        labels = context["labels"] | {"schedapp.job": context["job"], "schedapp.run": context["run_id"]}
        # Without --init the step would be process 1, which TERM does not end. The engine's log would not be masked.
        options = ["--rm", "--init", "--log-driver=none", "--stop-timeout=0", f"--name={self._name}"]
        options += [f"--label={key}={value}" for key, value in labels.items()]
        options += [_annotation(self._engine, f"{key}={value}") for key, value in context["annotations"].items()]
        options += ["--interactive"] if step.stdin is not None and step.shell is not None else []
        memory = step.resources and step.resources.memory_bytes
        cpus = step.resources and step.resources.cpu and min(step.resources.cpu, os.cpu_count() or 1)
        chosen = {"workdir": step.workdir, "user": step.user, "cpus": cpus, "memory": memory, "memory-swap": memory}
        return options + [f"--{name}={value}" for name, value in chosen.items() if value]

    def _write_request(self, request: dict[str, Any]) -> list[str]:
        """Returns the mounts that the child needs."""
        body = marshal.dumps(request, 4)
        self._request_size = self._exchange.write_bytes(len(body).to_bytes(4, "big") + body)
        self._exchange.chmod(0o666)  # For whichever user the image has. Its folder keeps this machine's users out.
        return [
            f"{self._exchange}:{_EXCHANGE}:z",
            *(f"{path}:{path}:ro" for path in (_PACKAGE, self._task.code) if path),
        ]


def _find_engine() -> str:
    chosen = os.environ.get("SCHEDAPP_CONTAINER_ENGINE")
    for name in [chosen] if chosen else ["podman", "docker"]:
        if found := shutil.which(name):
            return found
    missing = f"{chosen}, which SCHEDAPP_CONTAINER_ENGINE names, is not" if chosen else "neither Podman nor Docker is"
    raise CannotStart(f"It needs a container engine for its image, and {missing} installed on this worker.")


def _annotation(engine: str, pair: str) -> str:
    if set(pair) & set(',"\n') and _reads_annotations_as_csv(engine):
        pair = '"{}"'.format(pair.replace('"', '""'))
    return f"--annotation={pair}"


@cache
def _reads_annotations_as_csv(engine: str) -> bool:
    """Older Podman does, and would cut a value at its first comma."""
    return b"--annotation strings " in subprocess.run([engine, "run", "--help"], capture_output=True).stdout


def _mount(mount: str, folder: str) -> str:
    source, target, options = split_mount(mount)
    path = Path(folder, Path(source).expanduser())
    if not path.exists():  # Docker would make an empty folder in its place.
        raise CannotStart(f"Its mount {path} does not exist on this worker.")
    return ":".join(filter(None, (str(path.resolve()), target, options)))


def _share(folder: str) -> str:
    """With whichever user the image has. The folder above keeps this machine's users out."""
    for path in (Path(folder), *Path(folder).iterdir()):
        path.chmod(0o755)
    return f"{folder}:{folder}:ro,z"


def _fits_a_line(value: str) -> bool:
    return "\n" not in value and "\r" not in value and len(value.encode()) < _LONGEST_LINE_BYTES
