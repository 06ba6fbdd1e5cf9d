"""Turns Python files into definitions, and stores the code that steps name. User code runs only in a subprocess."""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from schedapp.runner import bridged
from schedapp.sdk.deploy.bundling import LocalCode, pack, syntax_of
from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, kind_of, stored_functions

Bundles = dict[str, bytes]

EVALUATION_SECONDS = 60
_EVALUATE = "from schedapp.sdk.deploy.evaluate import main; main()"
_PACKAGE_ADVICE = (
    '; activate the virtual environment that has it, or name it in this file: interpreter=".venv/bin/python"'
)
_NOT_FOR_CONNECTORS = sorted(KIND_SPECIFIC_SETTINGS - STEP_KINDS["connector"].settings)
_DECLARES = re.compile(rb"\.(task|job)\b|TaskEnvironment|>>")


def declares_jobs(path: Path) -> bool:
    """Return whether a file found in a folder is worth evaluating. A deploy must not run scripts or tests."""
    if re.fullmatch(r"test_.*|.*_test|conftest", path.stem) or not _DECLARES.search(Document.open(path).content):
        return False
    root, module = _importable(path)
    code = LocalCode([root])
    code.files_for([module])
    return code.imports_schedapp


def read_python(path: Path, with_imported: bool = True) -> tuple[Definitions, Bundles]:
    """Evaluate a file of tasks. `with_imported` also takes the tasks of the local modules that it imports."""
    Document.open(path)
    root, module = _importable(path)
    top = module.partition(".")[0]
    if not re.fullmatch(r"[\w-]+", path.stem) or top in sys.stdlib_module_names or top == "schedapp":
        message = "Python cannot import a file of this name, or has a module called that already; rename it"
        raise InvalidInput([Problem(message, file=str(path))])
    found = _evaluate(
        path, root=str(root), module=module, with_imported=with_imported, not_for_connectors=_NOT_FOR_CONNECTORS
    )
    if not found["jobs"]:
        return Definitions(), {}
    files = LocalCode([Path(folder) for folder in found["roots"]]).files_for([module, *found["modules"]])
    digest, archive = pack(files | {name: Path(file) for name, file in found["included"].items()})
    try:
        return Definitions.parse({"jobs": [job | {"code": digest} for job in found["jobs"]]}), {digest: archive}
    except InvalidInput as error:
        raise InvalidInput([_located(problem, found, path) for problem in error.problems]) from None


def attach_code(definitions: Definitions, folder: Path | str) -> tuple[Definitions, Bundles]:
    """Give `code` to each step whose `python` or `setup` is a module in its folder. Installed modules get none."""
    bundles: Bundles = {}
    readers: dict[Path, LocalCode] = {}

    @cache
    def store(root: Path, modules: tuple[str, ...]) -> dict[str, str]:
        if not (files := readers.setdefault(root, LocalCode([root])).files_for(modules)):
            return {}
        digest, archive = pack(files)
        bundles[digest] = archive
        return {"code": digest}

    def code_for(step: dict[str, Any]) -> dict[str, str]:
        modules = tuple(function.partition(":")[0] for function in stored_functions(step))
        if not modules or step.get("code"):
            return {}
        workdir = "" if step.get("image") else step.get("workdir", "")  # An image's is a folder within it.
        return store(Path(step.get("folder") or folder, os.path.expanduser(workdir)), modules)  # noqa: PTH111

    def with_code(job: JobSpec) -> JobSpec:
        kinds = (kind_of(vars(step)) for step in (job, *job.steps))
        if not any(kind and kind.stored_function for kind in kinds):
            return job
        changes = [code_for(step) for step in job.resolved_steps()]
        if not job.steps:
            return job.model_copy(update=changes[0])
        steps = [step.model_copy(update=change) for step, change in zip(job.steps, changes, strict=True)]
        return job.model_copy(update={"steps": steps})

    return definitions.model_copy(update={"jobs": [with_code(job) for job in definitions.jobs]}), bundles


def _importable(path: Path) -> tuple[Path, str]:
    """Return the folder to import a file from, and its name there."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link is imported under its own name)
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _interpreters(path: Path) -> list[str]:
    """Return the Pythons to try. One that the file names comes first, since only that may have its packages."""
    named = [
        path.absolute().parent / os.path.expanduser(node.value.value)  # noqa: PTH111
        for node in (ast.walk(syntax_of(path)) if b"interpreter" in path.read_bytes() else ())
        if isinstance(node, ast.keyword) and node.arg == "interpreter"
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    ]
    active = [Path(os.environ["VIRTUAL_ENV"], "bin/python")] if os.environ.get("VIRTUAL_ENV") else []
    programs = dict.fromkeys(map(str, [*named, sys.executable, *active]))
    return [program for program in programs if os.access(program, os.X_OK)]


def _evaluate(path: Path, **request: Any) -> dict[str, Any]:
    for interpreter in _interpreters(path):
        found = _ask(interpreter, path, request)
        if "error" not in found:
            return found
        if not found.get("lacks_package"):
            break
    else:
        found["error"] += _PACKAGE_ADVICE
    raise InvalidInput([Problem(found["error"], (), _shown(found.get("file"), path), found.get("line"))])


def _ask(interpreter: str, path: Path, request: dict[str, Any]) -> dict[str, Any]:
    # Under `--watch` this is the server's environment, whose credentials are not for job code.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SCHEDAPP_", "DJANGO_"))}
    with tempfile.TemporaryFile() as reply:
        try:
            process = subprocess.Popen(
                [interpreter, *bridged(_EVALUATE), json.dumps(request), str(reply.fileno())],
                cwd=path.absolute().parent,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=2,  # What the file prints must not mix with `--json`.
                pass_fds=[reply.fileno()],
                start_new_session=True,
            )
        except OSError as error:
            return {"error": f"cannot start {interpreter}: {error.strerror}"}
        try:
            status = process.wait(EVALUATION_SECONDS)
        except subprocess.TimeoutExpired:
            return {"error": f"importing this took over {EVALUATION_SECONDS} s; move the slow work into a task"}
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        reply.seek(0)
        return dict(json.loads(reply.read() or "{}")) or {"error": f"Python ended with status {status} importing this"}


def _located(problem: Problem, found: dict[str, Any], path: Path) -> Problem:
    """Return the problem at the line that made its trigger, step or job, and under their names."""
    if len(problem.path) < 2 or not isinstance(index := problem.path[1], int):
        return replace(problem, file=str(path))
    job, origins, rest = found["jobs"][index], found["origins"][index], problem.path[2:]
    subject, (file, line) = job["name"], origins["job"]
    if len(rest) > 1 and rest[0] in ("triggers", "steps", "parameters") and isinstance(rest[1], int):
        subject += f", {str(rest[0])[:-1]} {job[rest[0]][rest[1]]['name']}"
        file, line = origins[rest[0]][rest[1]] if rest[0] in origins else (file, line)
        rest = rest[2:]
    return Problem(f"{subject}: {Problem(problem.message, rest)}", (), _shown(file, path), line)


def _shown(file: str | None, deployed: Path) -> str:
    """Return a file's name, written the way the deployed one's was."""
    return os.path.normpath(deployed.parent / os.path.relpath(file or deployed, deployed.absolute().parent))
