"""Starts processes, each in a session of its own."""

import errno
import os
import subprocess
from contextlib import ExitStack, suppress

from schedapp.runner.in_runner.events import Events
from schedapp.runner.marks import set_mark
from schedapp.runner.task import Launch


class CannotSpawn(Exception):
    """The message is the attempt's reason."""


def output_pipes(closing: ExitStack) -> tuple[dict[str, int], list[int]]:
    """Return the runner's ends by stream, and the job's ends. Those are closed when the stack is."""
    ours, theirs = {}, []
    for stream in ("stdout", "stderr"):
        ours[stream], end = os.pipe()
        closing.callback(os.close, end)
        os.set_blocking(ours[stream], False)
        theirs.append(end)
    return ours, theirs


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
        raise CannotSpawn(f"Could not start {command[0]}{who}: {error.strerror}.{advice}") from None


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
        events.watch_child(_spawn_helper(["/bin/cat"], pipe, {}), lambda _: None)


def _spawn_helper(command: list[str], stdin: int, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        command, env=environment, stdin=stdin, stdout=nowhere, stderr=nowhere, start_new_session=True
    )


class ContainerGuard:
    """A shell that removes a container when the runner closes its pipe without a word, or dies."""

    def __init__(self, launch: Launch, events: Events) -> None:
        assert launch.container
        self.has_exited = False
        read_end, write_end = os.pipe()
        self._pipe: int | None = write_end
        command = ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *launch.container["removal"]]
        try:
            events.watch_child(_spawn_helper(command, read_end, launch.environment), self._on_exit)
        finally:
            os.close(read_end)

    def release(self, remove: bool) -> None:
        if self._pipe is not None:
            with suppress(OSError):
                os.write(self._pipe, b"" if remove else b"\n")
            os.close(self._pipe)
            self._pipe = None

    def _on_exit(self, _: int) -> None:
        self.has_exited = True
