"""Starts processes, each in a session of its own."""

import errno
import os
import subprocess
from contextlib import ExitStack, suppress

from schedapp.runner.in_runner.events import Events
from schedapp.runner.marks import set_mark
from schedapp.runner.task import CannotStart, Launch


def spawn_command(launch: Launch, outputs: list[int], mark: int | None) -> subprocess.Popen[bytes]:
    """Start a shell step, or a container's engine."""
    with ExitStack() as closing:
        command, passed = list(launch.command), []
        if launch.container:
            passed.append(_file_holding(launch.container["variables"], closing))
            command.insert(2, f"--env-file=/dev/fd/{passed[0]}")
        if mark:
            closing.callback(set_mark, set_mark(mark))
        # A file rather than a pipe, so that a job that never reads it blocks nobody.
        stdin = subprocess.DEVNULL if launch.stdin is None else _file_holding(launch.stdin, closing)
        return spawn(launch, command, stdin, outputs, passed)


def spawn(
    launch: Launch, command: list[str], stdin: int, outputs: list[int], passed: list[int]
) -> subprocess.Popen[bytes]:
    user, group, groups = launch.account or (None, None, None)
    try:
        return subprocess.Popen(
            command,
            cwd=launch.folder,
            env=launch.environment,
            stdin=stdin,
            stdout=outputs[0],
            stderr=outputs[1],
            pass_fds=passed,
            start_new_session=True,
            user=user,
            group=group,
            extra_groups=groups,
        )
    except OSError as error:
        advice = " The system limits a command or one variable to about 128 kB." if error.errno == errno.E2BIG else ""
        who = f" as {launch.environment['USER']}" if launch.account else ""
        raise CannotStart(f"Could not start {command[0]}{who}: {error.strerror}.{advice}") from None


def _file_holding(text: str, closing: ExitStack) -> int:
    import tempfile

    file = closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(text.encode())
    file.seek(0)
    return file.fileno()


def discard_output(pipe: int, events: Events) -> None:
    """Hand `cat` a pipe that a daemon still writes to. Closing it would kill the daemon."""
    os.set_blocking(pipe, True)
    with suppress(OSError):
        _spawn_helper(["/bin/cat"], pipe, {}, events)


def _spawn_helper(command: list[str], stdin: int, env: dict[str, str], events: Events) -> subprocess.Popen[bytes]:
    nowhere = subprocess.DEVNULL
    helper = subprocess.Popen(command, env=env, stdin=stdin, stdout=nowhere, stderr=nowhere, start_new_session=True)
    events.watch_child(helper, lambda *_: None)
    return helper


class ContainerGuard:
    """A shell that removes a container when the runner dies, or closes its pipe without writing a line."""

    def __init__(self, launch: Launch, events: Events) -> None:
        assert launch.container
        command = ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *launch.container["removal"]]
        self.shell = _spawn_helper(command, subprocess.PIPE, launch.environment, events)

    def release(self, remove: bool) -> None:
        if (pipe := self.shell.stdin) and not pipe.closed:
            with suppress(OSError), pipe:
                pipe.write(b"" if remove else b"\n")
