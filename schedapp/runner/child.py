"""The warm process that Python, HTTP and connector steps run in, one attempt at a time.

It is run by path with the step's own interpreter, so it uses only the standard library of Python 3.8 and later, and
imports as little of that as it can. Messages are marshalled dicts, each after its length in four bytes.
"""

from __future__ import annotations

import marshal
import os
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_OUTPUT_BYTES = 1_000_000
MAX_GROWTH_BYTES = 256_000_000
CONTEXT_MODULE = "schedapp_attempt"  # Its `context` is what `schedapp.ctx()` reads.


class StepFailed(Exception):
    """A failure whose message says it all, with no traceback."""


class Child:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.shared: Any = type(sys)(CONTEXT_MODULE)
        vars(self.shared)["StepFailed"] = StepFailed
        sys.modules[CONTEXT_MODULE] = self.shared
        del sys.path[0]  # This file's folder, whose modules would hide the job's.
        self.targets: dict[str, Any] = {}
        self.environment: dict[str, str] | None = None  # As importing and `setup` left it.
        self.sources: dict[str, int] = {}
        self.modules_seen = 0
        self.baseline_memory = self.baseline_children = 0

    def attempt(self, request: dict[str, Any]) -> dict[str, Any]:
        if any(_modified(path) != stamp for path, stamp in self.sources.items()):
            return {"stale": True}
        reply: dict[str, Any]
        try:
            reply = self._run(request)
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                reply = {"exit_code": int(stop.code or 0)}
            else:
                reply = {"exit_code": 1, "error": str(stop.code)}
        except StepFailed as error:
            reply = {"error": str(error)}
        except BaseException as error:
            reply = {"error": _report(error)}
        if os.getpid() != self.pid:  # The job forked, and this is the copy.
            os._exit(0)
        reply["retire"] = not self._restore(request)
        return reply

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            os.chdir(request["folder"])
        except OSError as error:
            raise StepFailed(f"Could not enter the folder {request['folder']}: {error.strerror}.") from None
        self.shared.context = None
        if self.environment is None:
            sys.path[:0] = request["import_from"]
            os.environ.update(request["variables"])
            if request["setup"]:
                _finish(self._load(request["setup"])())
        is_new = request["target"] not in self.targets
        target = self._load(request["target"])
        if is_new:
            self.environment = {key: value for key, value in os.environ.items() if key not in request["variables"]}
            self.baseline_memory, self.baseline_children = _peak_memory(), _children_work()
        os.environ.update(request["variables"])
        if request["stdin"] is not None:
            _feed(request["stdin"])
        context = self.shared.context = request["context"]
        if request["arguments"] is not None:  # One of our own functions, which returns a reply.
            return dict(_finish(target(**request["arguments"])))
        value = _finish(_call(target, context))
        return {"output": encode(value), "ready": not request["is_sensor"] or bool(value)}

    def _load(self, name: str) -> Any:
        if name not in self.targets:
            module, _, attributes = name.rpartition(":")
            found: Any
            if module.endswith(".py") and os.path.isabs(module):
                import runpy

                found = runpy.run_path(module)[attributes]
            else:
                __import__(module)
                found = sys.modules[module]
                for attribute in attributes.split("."):
                    found = getattr(found, attribute)
            self.targets[name] = found
        return self.targets[name]

    def _restore(self, request: dict[str, Any]) -> bool:
        """Undo what the attempt changed. Returns whether this process is fit for another."""
        streams = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        try:
            for stream in streams:
                if stream:
                    stream.flush()
        except (OSError, ValueError, AttributeError):
            return False
        if self.environment is None or request["target"] not in self.targets or request["stdin"] is not None:
            return False
        for key in request["variables"]:
            os.environ.pop(key, None)
        if dict(os.environ) != self.environment:
            os.environ.clear()
            os.environ.update(self.environment)
        if len(sys.modules) != self.modules_seen:
            self._watch_sources()
        threading = sys.modules.get("threading")
        return (
            not (threading and threading.active_count() > 1)
            # Whatever it spawned may have left something behind, which only ending the group is sure to catch.
            and _children_work() == self.baseline_children
            and not _has_children()
            and _peak_memory() - self.baseline_memory < MAX_GROWTH_BYTES
        )

    def _watch_sources(self) -> None:
        """Installed packages are watched by their folders, which change when one is added or upgraded."""
        self.modules_seen = len(sys.modules)
        standard = os.path.dirname(os.__file__)
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or not os.path.isabs(path) or path == __file__:
                continue
            if "-packages" in path:
                path = "".join(path.partition("-packages")[:2])
            elif path.startswith(standard):
                continue
            if path not in self.sources:
                self.sources[path] = _modified(path)


def _call(target: Any, context: dict[str, Any]) -> Any:
    arguments = dict(context["inputs"])
    if context["time_input"]:
        from datetime import datetime

        arguments[context["time_input"]] = datetime.fromisoformat(context["scheduled_for"])
    if context["shares_inputs"]:
        # One step of several takes those of the job's inputs, and of its needs' outputs, that it has parameters for.
        import inspect

        parameters = inspect.signature(target).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            arguments = {name: value for name, value in arguments.items() if name in parameters}
        arguments.update((name, value) for name, value in context["outputs"].items() if name in parameters)
    return target(**arguments)


def _finish(value: Any) -> Any:
    if not hasattr(type(value), "__await__"):
        return value
    import asyncio

    async def wait() -> Any:
        return await value

    return asyncio.run(wait())


def encode(value: Any) -> str | None:
    """JSON text. What JSON cannot hold is kept as its text."""
    if value is None:
        return None
    import json

    try:
        text = json.dumps(value, allow_nan=False, default=_plain, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError):
        text = json.dumps(repr(value))
    data = text.encode(errors="replace")
    if len(data) > MAX_OUTPUT_BYTES:
        raise StepFailed("Its output is over the limit of 1 MB; return a path or an address instead.")
    return data.decode()


def _plain(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return list(value) if isinstance(value, (set, frozenset)) else str(value)


def _report(error: BaseException) -> str:
    """Print the job's part of the traceback, and return its last line."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    data = "".join(traceback.format_exception(type(error), error, frames)).encode(errors="backslashreplace")
    try:
        while data:
            data = data[os.write(2, data) :]
    except OSError:
        pass
    return traceback.format_exception_only(type(error), error)[-1 if isinstance(error, SyntaxError) else 0].strip()


def _feed(text: str) -> None:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        os.dup2(file.fileno(), 0)


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _children_work() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def main() -> None:
    channel = int(sys.argv.pop())
    os.set_inheritable(channel, False)
    # A cached file is trusted by its source's size and whole seconds, which misses a quick edit.
    sys.dont_write_bytecode = True
    streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    child = Child()
    with open(channel, "rb", closefd=False) as requests, open(channel, "wb", closefd=False) as replies:
        while size := int.from_bytes(requests.read(4), "big"):
            reply = marshal.dumps(child.attempt(marshal.loads(requests.read(size))), 4)
            replies.write(len(reply).to_bytes(4, "big") + reply)
            replies.flush()


if __name__ == "__main__":
    main()
