"""Serves the runner's requests: for one attempt or, if the process may be reused, for one at a time."""

import _signal  # type: ignore[import-not-found]  # `signal` is slow to import.
import os
import resource
import sys
from time import monotonic  # By name, so that a job which fakes the clock does not reach it.

from schedapp.runner.frames import Message, frame, read_frame
from schedapp.runner.in_step import importing
from schedapp.runner.in_step.logging_setup import log_from_info
from schedapp.runner.marks import set_mark
from schedapp.runner.values import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_GROWTH_BYTES = 256_000_000
CONTEXT_MODULE = "schedapp_attempt"  # Its `context` is what `schedapp.ctx()` reads.
# The bytes behind os.environ, which can be copied and compared far faster than it can.
_ENVIRONMENT: "dict[bytes, bytes]" = vars(os.environ)["_data"]


class StepFailed(Exception):
    """A failure whose message says it all, with no traceback."""


class StepProcess:
    """It is made in the fork server, so that its children need not each do this."""

    def __init__(self) -> None:
        streams: tuple[Any, ...] = (sys.stdin, sys.stdout, sys.stderr)
        for stream in streams:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        self.shared: Any = type(sys)(CONTEXT_MODULE)
        vars(self.shared)["context"] = None
        sys.modules[CONTEXT_MODULE] = self.shared
        self.streams: tuple[Any, Any] = (sys.stdout, sys.stderr)  # As the job's module leaves them once imported.
        self.targets: dict[str, Any] = {}
        self.variables: dict[str, str] = {}
        self.environment: dict[bytes, bytes] | None = None  # As the attempt found it; None if it never began.
        self.sources = importing.Sources()
        self.baseline_memory = self.baseline_children = 0

    def serve(self, channel: int) -> None:
        """When this returns, Python exits as usual: it waits for threads, calls `atexit` and closes files."""
        os.set_inheritable(channel, False)
        with open(channel, "rb") as requests:
            while request := read_frame(requests):
                reply = self.attempt(request)
                _write(channel, frame(reply))
                if reply["retire"]:
                    break

    def attempt(self, request: Message) -> Message:
        if self.sources.have_changed():
            return {"stale": True, "retire": True}
        if request["mark"]:
            set_mark(request["mark"])
        self.environment, began, pid = None, monotonic(), os.getpid()
        try:
            reply = self._run(request)
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                reply = {"exit_code": int(stop.code or 0) if 0 <= (stop.code or 0) < 256 else 255}
            else:
                reply = {"exit_code": 1, "error": str(stop.code)}
        except StepFailed as error:
            reply = {"error": str(error)}
        except BaseException as error:
            reply = {"error": _report(error, request["code"])}
        _signal.alarm(0)  # One that the job left set would kill this process during another's attempt.
        is_flushed = _flush()
        if os.getpid() != pid:  # The job forked, and this is the copy.
            sys.exit(int(reply.get("exit_code", "error" in reply)))
        reply["retire"] = not (request["reuse"] and is_flushed and self._restore(request))
        if reply["retire"]:
            reply["threads"] = _threads_to_wait_for(request["background"])
        reply["took"] = monotonic() - began
        return reply

    def _run(self, request: Message) -> Message:
        variables = request["variables"]
        for name in self.variables.keys() - variables.keys():
            os.environ.pop(name, None)
        for name, value in variables.items() - self.variables.items():
            os.environ[name] = value
        self.variables = variables
        target = self.targets.get(request["target"]) or self._prepare(request)
        _enter(request["folder"])
        self.environment = _ENVIRONMENT.copy() if request["reuse"] else None
        if request["stdin"] is not None:
            _feed(request["stdin"])
        context = self.shared.context = request["context"]
        if request["arguments"] is not None:  # One of our own functions, which returns a reply.
            return dict(_finish(target(**request["arguments"])))
        value = _finish(_call(target, context))
        return {"output": None if value is None else _encode(value), "ready": not request["is_sensor"] or bool(value)}

    def _prepare(self, request: Message) -> "Any":
        _enter(request["folder"])
        if not self.targets:
            sys.path[1:1] = request["import_from"]
            if request["import_from"]:
                importing.distrust_old_bytecode(request["folder"], request["code"])
            if request["arguments"] is None:
                log_from_info()
            if request["setup"]:
                _finish(importing.load(request["setup"])())
        if request["needs"]:  # A connector's task, whose module is imported before any attempt, as a function's is.
            importing.load(request["needs"])
        target = self.targets[request["target"]] = importing.load(request["target"])
        if request["reuse"]:
            self.streams = sys.stdout, sys.stderr
            self.baseline_memory, self.baseline_children = _memory(), _children_work()
        return target

    def _restore(self, request: Message) -> bool:
        """Undo what the attempt changed. Returns whether this process is fit for another."""
        if self.environment is None or request["stdin"] is not None:
            return False
        if self.environment != _ENVIRONMENT:
            os.environb.clear()
            os.environb.update(self.environment)
        self.sources.note_new(request["code"])
        threading = sys.modules.get("threading")
        return (
            # Putting the streams back could close their descriptors, as the job's own are dropped.
            (sys.stdout, sys.stderr) == self.streams
            and not (threading and threading.active_count() > 1)
            # Whatever it spawned may have left something behind, which the runner looks for once this has exited.
            and _children_work() == self.baseline_children
            and not _has_children()
            and _memory() - self.baseline_memory < MAX_GROWTH_BYTES
        )


def inputs_of(context: Message) -> Message:
    """Return the run's inputs, with the due time in the one that is bound to it."""
    inputs = dict(context["inputs"])
    if context["time_input"]:
        from datetime import datetime

        inputs[context["time_input"]] = datetime.fromisoformat(context["scheduled_for"])
    return inputs


def _call(target: "Any", context: Message) -> "Any":
    arguments = inputs_of(context)
    if hasattr(type(target), "call_as_step"):  # A task of the SDK, which knows its parameters and their types.
        return target.call_as_step(arguments, context["outputs"], context["shares_inputs"])
    if context["shares_inputs"]:
        # One step of several takes those of the job's inputs, and of its needs' outputs, that it has parameters for.
        import inspect

        parameters = inspect.signature(target).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            arguments = {name: value for name, value in arguments.items() if name in parameters}
        arguments.update((name, value) for name, value in context["outputs"].items() if name in parameters)
    return target(**arguments)


def _finish(value: "Any") -> "Any":
    if not hasattr(type(value), "__await__"):
        return value
    import asyncio

    async def wait() -> "Any":
        return await value

    return asyncio.run(wait())


def _encode(value: "Any") -> str:
    if type(value).__name__ in ("generator", "async_generator"):
        raise StepFailed("It returned a generator, whose code has not run. Use return instead of yield.")
    if (text := encode(value)) is None:
        raise StepFailed("Its output is over the limit of 1 MB; return a path or an address instead.")
    return text


def _report(error: BaseException, stored: "str | None") -> str:
    """Print the job's part of the traceback, and return the line that names the error."""
    from schedapp.runner.in_step.tracebacks import describe

    text, line = describe(error)
    if stored:
        if isinstance(error, FileNotFoundError) and stored in line:
            line += ". Only code is stored with a job; open other files by a path from its workdir."
        text, line = text.replace(f"{stored}/", ""), line.replace(f"{stored}/", "")
    _flush()
    _write(2, text.encode(errors="backslashreplace"))
    return line


def _write(descriptor: int, data: bytes) -> None:
    """Write the data, unless the job has closed the descriptor."""
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except OSError:
        pass


def _threads_to_wait_for(background: str) -> "list[str]":
    threading: Any = sys.modules.get("threading")
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()] if threading else []
    names = [thread.name for thread in others if not thread.daemon]
    if names and background == "stop":
        _write(2, f"Ended the threads that it left running: {', '.join(names)}.\n".encode(errors="replace"))
        threading._shutdown = lambda: None  # What Python calls at exit to join them. The rest of the exit still runs.
        return []
    return names


def _enter(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise StepFailed(f"Could not enter the folder {folder}: {error.strerror}.") from None


def _flush() -> bool:
    """Return whether the standard streams still work."""
    streams: set[Any] = {sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__}
    works = True
    for stream in streams:
        try:
            stream.flush()
        except (OSError, ValueError, AttributeError):
            works = False
    return works


def _feed(text: str) -> None:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        os.dup2(file.fileno(), 0)


def _memory() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux that peak starts at the worker's own size, so it would hide growth.
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    pages = int(os.read(descriptor, 200).split()[1])
    os.close(descriptor)
    return pages * resource.getpagesize()


def _children_work() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True
