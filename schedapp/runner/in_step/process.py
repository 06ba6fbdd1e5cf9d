"""Serves the runner's requests: for one attempt or, if the process may be reused, for one at a time."""

import _signal  # type: ignore[import-not-found]  # `signal` is slow to import.
import os
import resource
import sys
from time import CLOCK_MONOTONIC, clock_gettime, monotonic  # By name, as a job may fake the clock.

from schedapp.runner.frames import Message, frame, read_frame
from schedapp.runner.in_step import importing
from schedapp.runner.in_step.logging_setup import log_from_info
from schedapp.runner.marks import set_mark
from schedapp.runner.peak_memory import AttemptPeaks, own_peak, own_size
from schedapp.runner.values import encode, megabytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_GROWTH_BYTES = 256_000_000
_CONTEXT_MODULE = "schedapp_attempt"  # Its `context` is what `schedapp.ctx()` reads.
# The bytes behind os.environ, which can be copied and compared far faster than it can.
_ENVIRONMENT: "dict[bytes, bytes]" = vars(os.environ)["_data"]


class StepFailed(Exception):
    """A failure whose message says it all, with no traceback."""


class SetUpFailed(Exception):
    """Its cause is the project's error."""


class StepProcess:
    """A step's process. The fork server makes this once, so that each child starts with the set-up done."""

    def __init__(self) -> None:
        streams: tuple[Any, ...] = (sys.stdin, sys.stdout, sys.stderr)
        for stream in streams:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        self.shared: Any = type(sys)(_CONTEXT_MODULE)
        vars(self.shared)["context"] = None
        sys.modules[_CONTEXT_MODULE] = self.shared
        self.streams: tuple[Any, Any] = (sys.stdout, sys.stderr)  # As the job's module leaves them once imported.
        self.targets: dict[str, Any] = {}
        self.variables: dict[str, str] = {}
        self.environment: dict[bytes, bytes] | None = None  # As the attempt found it; None if it never began.
        self.sources = importing.Sources()
        self.baseline_memory = self.baseline_children = 0
        self.baseline_threads = 1
        self.peaks = AttemptPeaks()
        self.fresh_at = clock_gettime(CLOCK_MONOTONIC)  # When its code was last known to match the files.
        self.project: Any = None  # The module `django_project`, once Django is set up.
        self.set_up_error: BaseException | None = None

    def set_up_for_forks(self, project: "list[str]", for_celery: bool) -> None:
        """Set Django up once for all attempts. If forks could not share the result, start again without it."""
        from schedapp.runner.in_step.django_project import unforkable

        command = getattr(sys, "orig_argv", [sys.executable, *sys.argv])[: -len(project) - 1]
        folder, environment, before = os.getcwd(), dict(os.environ), unforkable()  # noqa: PTH109
        try:
            self._set_up(project)
            if for_celery:
                self.project.load_celery()
                self.sources.note_new(None)
        except BaseException as error:
            self.set_up_error = error
        flush_streams()
        if not self.set_up_error and unforkable() - before:
            _write(2, b"Each attempt sets Django up anew, because that leaves a thread, socket or file open.\n")
            os.chdir(folder)
            os.execve(sys.executable, command, environment)

    def _set_up(self, project: "list[str]") -> None:
        if self.set_up_error:
            raise self.set_up_error
        import threading

        from schedapp.runner.in_step import django_project

        try:
            django_project.set_up(self.sources, *project)
        except (Exception, SystemExit) as error:
            raise SetUpFailed(f"Could not set Django up with {project[0]} in {project[1]}") from error
        self.project, self.baseline_threads = django_project, threading.active_count()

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
        if request["made_at"] > self.fresh_at:  # One check of the files serves every request made before it.
            self.fresh_at = clock_gettime(CLOCK_MONOTONIC)
            if self.set_up_error or self.sources.have_changed():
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
        except SetUpFailed as error:
            reply = {"error": f"{error}: {_report(error.__cause__ or error, None)}"}
        except BaseException as error:
            reply = {"error": _report(error, request["code"])}
            if request["is_command"]:  # The traceback has said it.
                reply = {"exit_code": 1}
        _signal.alarm(0)  # One that the job left set would kill this process during another's attempt.
        is_flushed = flush_streams()
        if request["is_command"]:  # It is judged as a shell step is, by its exit status and its last line.
            _threads_to_wait_for(request["background"])
            _write(2, f"{reply['error']}\n".encode(errors="replace") if "error" in reply else b"")
        if request["is_command"] or os.getpid() != pid:  # A child that the job forked must not reply.
            sys.exit(int(reply.get("exit_code", "error" in reply)))
        is_fit = not self.project or self.project.close_old_connections()
        reply["retire"] = not (request["reuse"] and is_fit and is_flushed and self._restore(request))
        if reply["retire"]:
            reply["threads"] = _threads_to_wait_for(request["background"])
        else:  # Otherwise its exit gives the peak, with that of any process that it started.
            reply["peak_memory"] = self.peaks.take()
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
        self._enter(request)
        if self.project:
            self.project.close_dead_connections()
        self.environment = _ENVIRONMENT.copy() if request["reuse"] else None
        if request["stdin"] is not None:
            _set_stdin(request["stdin"])
        context = self.shared.context = request["context"]
        if request["arguments"] is not None:  # One of our own functions, which returns a reply.
            return dict(_awaited(target(**request["arguments"])))
        if hasattr(type(target), "aenqueue"):
            from schedapp.runner.in_step.django_task import run_task

            return run_task(target, _arguments_for(target.func, context), request)
        value = _awaited(_call(target, context))
        output = None if value is None else _encode(value, request["output_limit"])
        return {"output": output, "ready": not request["is_sensor"] or bool(value)}

    def _prepare(self, request: Message) -> "Any":
        if request["django"] and not self.project:
            self._set_up(request["django"])
        self._enter(request)
        if not self.targets:
            self._extend_path(request)
            if request["arguments"] is None and not self.project:
                log_from_info()
            if request["setup"]:
                _awaited(importing.load(request["setup"])())
        if request["needs"]:  # A connector's task, whose module is imported before any attempt, as a function's is.
            importing.load(request["needs"])
        target = self.targets[request["target"]] = importing.load(request["target"])
        if request["reuse"]:
            self.streams = sys.stdout, sys.stderr
            self.baseline_memory, self.baseline_children = own_size(), _children_page_faults()
        return target

    def _enter(self, request: Message) -> None:
        folder = request["folder"]
        try:
            os.chdir(self.sources.resolve(folder) if request["import_from"] else folder)
        except OSError as error:
            raise StepFailed(f"Could not enter the folder {folder}: {error.strerror}.") from None

    def _extend_path(self, request: Message) -> None:
        if not request["import_from"]:
            return
        folder = request["code"] or self.sources.resolve(os.path.abspath(request["import_from"]))  # noqa: PTH100
        if request["code"]:
            sys.path.insert(1, folder)
            importing.refuse_data_in(folder)
        elif not self.project:
            sys.path.insert(1, folder)
            importing.distrust_old_bytecode(folder)
        elif not all(map(importing.exists, filter(None, [request["target"], request["needs"], request["setup"]]))):
            sys.path.append(folder)  # Only if need be, as it may belong to another copy of the project.

    def _restore(self, request: Message) -> bool:
        """Undo what the attempt changed. Returns whether this process is fit for another."""
        if self.environment is None or request["stdin"] is not None:
            return False
        if self.environment != _ENVIRONMENT:
            os.environb.clear()
            os.environb.update(self.environment)
        self.sources.note_new(request["code"])
        threading, most_memory = sys.modules.get("threading"), self.baseline_memory + _MAX_GROWTH_BYTES
        return (
            # Putting the streams back could close their descriptors, as the job's own are dropped.
            (sys.stdout, sys.stderr) == self.streams
            and not (threading and threading.active_count() > self.baseline_threads)
            # Whatever it spawned may have left something behind, which the runner looks for once this has exited.
            and _children_page_faults() == self.baseline_children
            and not _has_children()
            # The peak is never less than the present size, and is far quicker to read.
            and (own_peak() < most_memory or own_size() < most_memory)
        )


def inputs_of(context: Message) -> Message:
    """Return the run's inputs, with the due time in the one that is bound to it, and a fan-out's `item`."""
    inputs = dict(context["inputs"])
    if context["time_input"]:
        from datetime import datetime

        inputs[context["time_input"]] = datetime.fromisoformat(context["scheduled_for"])
    if "item" in context:
        inputs["item"] = context["item"]
    return inputs


def _call(target: "Any", context: Message) -> "Any":
    if hasattr(type(target), "call_as_step"):  # A task of the SDK, which knows its parameters and their types.
        return target.call_as_step(inputs_of(context), context["outputs"], context["shares_inputs"])
    return target(**_arguments_for(target, context))


def _arguments_for(function: "Any", context: Message) -> Message:
    arguments = inputs_of(context)
    if context["shares_inputs"] or context["outputs"]:
        # A step takes the outputs that it has parameters for. One of several does the same with the job's inputs.
        import inspect

        parameters = inspect.signature(function).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        if context["shares_inputs"] and not takes_any:
            arguments = {name: value for name, value in arguments.items() if name in parameters}
        arguments.update((name, value) for name, value in context["outputs"].items() if name in parameters)
    return arguments


def _awaited(value: "Any") -> "Any":
    """Return the value, after awaiting it if the function was async."""
    if not hasattr(type(value), "__await__"):
        return value
    import asyncio

    async def wait() -> "Any":
        return await value

    return asyncio.run(wait())


def _encode(value: "Any", limit: int) -> str:
    if type(value).__name__ in ("generator", "async_generator"):
        raise StepFailed("It returned a generator, whose code has not run. Use return instead of yield.")
    if (text := encode(value, limit)) is None:
        raise StepFailed(f"Its output is over the limit of {megabytes(limit)}; return a path or an address instead.")
    return text


def _report(error: BaseException, stored: "str | None") -> str:
    """Print the job's part of the traceback, and return the line that names the error."""
    from schedapp.runner.in_step.tracebacks import describe

    text, line = describe(error)
    if line.startswith("django.") and ("settings are not configured" in line or "AppRegistryNotReady" in line):
        line = f"{line.partition('. ')[0].rstrip('.')}. To have Django set up, give the step django_settings."
    if stored:
        if isinstance(error, ModuleNotFoundError):
            line += ". It is neither installed nor stored with the job, as the modules that import statements name are."
        if isinstance(error, FileNotFoundError) and stored in line:
            line += ". Only code is stored with a job; open other files by a path from its workdir."
        text, line = text.replace(f"{stored}/", ""), line.replace(f"{stored}/", "")
    flush_streams()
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


def flush_streams() -> bool:
    """Return whether the standard streams still work."""
    streams: set[Any] = {sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__}
    works = True
    for stream in streams:
        try:
            stream.flush()
        except (OSError, ValueError, AttributeError):
            works = False
    return works


def _set_stdin(text: str) -> None:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        os.dup2(file.fileno(), 0)


def _children_page_faults() -> int:
    """Return a number that grows whenever a child has run and been waited for."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True
