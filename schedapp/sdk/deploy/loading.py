"""Turns Python files into definitions, and stores the code that steps name. User code runs only in a subprocess."""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from schedapp.runner import bridged
from schedapp.runner.task import Project
from schedapp.sdk.deploy.bundling import Bundles, LocalCode, pack, syntax_of
from schedapp.sdk.deploy.scripts import FolderFiles
from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput, Problem
from schedapp.spec.step import runs_in_own_project
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, kind_of, stored_functions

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


def read_python(path: Path, with_imported: bool = True, project: Project | None = None) -> tuple[Definitions, Bundles]:
    """Evaluate a file of tasks. `with_imported` also takes the tasks of the local modules that it imports."""
    Document.open(path)
    settings, workdir = (next(iter(_literals(path, key)), None) for key in ("django_settings", "workdir"))
    own = None if settings and workdir else project
    home = os.path.abspath(path.parent / os.path.expanduser(workdir)) if settings and workdir else None  # noqa: PTH100, PTH111
    root, module = _importable(path, own.paths if own else [home] if home else [])
    if own:
        django = [settings or own.settings, own.folder, *own.paths]
    else:
        django = [settings, home or str(root), home or str(root)] if settings else []
    top = module.partition(".")[0]
    if not re.fullmatch(r"[\w-]+", path.stem) or top in sys.stdlib_module_names or top == "schedapp":
        message = "Python cannot import a file of this name, or has a module called that already; rename it"
        raise InvalidInput([Problem(message, file=str(path))])
    request = {"root": str(root), "module": module, "django": django, "with_imported": with_imported}
    found = _evaluate(path, own, request | {"not_for_connectors": _NOT_FOR_CONNECTORS})
    if not found["jobs"]:
        return Definitions(), {}
    bundles: Bundles = {}
    steps = [step for job in found["jobs"] for step in job.get("steps", [job])]
    if stored := [step for step in steps if not _runs_in_place(step, project)]:
        files = LocalCode([Path(folder) for folder in found["roots"]]).files_for([module, *found["modules"]])
        included = {name: Path(file) for name, file in found["included"].items()}
        digest, archive = pack(files | included, with_run_bits=included)
        bundles[digest] = archive
        for each in found["jobs"] if len(stored) == len(steps) else stored:
            each["code"] = digest
    if not (own and str(root) in own.paths) and (above := os.path.relpath(root, path.parent)) != ".":
        for step in steps:  # A package is imported from the folder that holds it.
            if _runs_in_place(step, project) and not step.get("image"):
                step.setdefault("workdir", above)
    try:
        return Definitions.parse({"jobs": found["jobs"]}), bundles
    except InvalidInput as error:
        raise InvalidInput([_located(problem, found, path) for problem in error.problems]) from None


def _runs_in_place(step: dict[str, Any], project: Project | None) -> bool:
    return bool(step.get("django_settings") or (project and runs_in_own_project(step)))


def attach_code(
    definitions: Definitions, folder: Path | str, project: Project | None = None, beside: FolderFiles | None = None
) -> tuple[Definitions, Bundles]:
    """Give `code` to each step whose `python` or `setup` is a module in its folder, unless it is a Django project's."""
    bundles: Bundles = {}
    readers: dict[Path, LocalCode] = {}

    @cache
    def store(root: Path, modules: tuple[str, ...], patterns: tuple[str, ...]) -> dict[str, str]:
        if not (files := readers.setdefault(root, LocalCode([root])).files_for(modules)):
            return {}
        # As in a Python file, what is included can be reached from `__file__`.
        paths = beside.included(list(patterns)).values() if beside else ()
        included = {path.relative_to(root).as_posix(): path for path in paths if path.is_relative_to(root)}
        digest, archive = pack(files | included, with_run_bits=included)
        bundles[digest] = archive
        return {"code": digest}

    def code_for(step: dict[str, Any]) -> dict[str, str]:
        modules = tuple(function.partition(":")[0] for function in stored_functions(step))
        if not modules or step.get("code") or _runs_in_place(step, project):
            return {}
        workdir = "" if step.get("image") else step.get("workdir", "")  # An image's is a folder within it.
        root = Path(step.get("folder") or folder, os.path.expanduser(workdir))  # noqa: PTH111
        is_read_here = beside and step.get("stored_files") in beside.bundles
        return store(root, modules, tuple(step.get("include", ())) if is_read_here else ())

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


def _importable(path: Path, roots: Iterable[str] = ()) -> tuple[Path, str]:
    """Return the folder to import a file from, and its name there. The nearest of `roots` that holds it comes first."""
    for known in sorted(map(Path, roots), key=lambda known: -len(known.resolve().parts)):
        *packages, name = Path(os.path.relpath(path.parent.resolve() / path.stem, known.resolve())).parts
        if all(map(str.isidentifier, packages)):
            return known, ".".join([*packages, name]).removesuffix(".__init__")
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link is imported under its own name)
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _literals(path: Path, keyword: str) -> list[str]:
    """Return the texts that the file gives as this keyword argument, for what must be known before it can run."""
    return [
        node.value.value
        for node in (ast.walk(syntax_of(path)) if keyword.encode() in path.read_bytes() else ())
        if isinstance(node, ast.keyword) and node.arg == keyword
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    ]


def _interpreters(path: Path) -> list[str]:
    """Return the Pythons to try. One that the file names comes first, since only that may have its packages."""
    folders = [path.absolute().parent / os.path.expanduser(name) for name in (*_literals(path, "workdir"), ".")]  # noqa: PTH111
    named = [folder / os.path.expanduser(name) for name in _literals(path, "interpreter") for folder in folders]  # noqa: PTH111
    active = [Path(os.environ["VIRTUAL_ENV"], "bin/python")] if os.environ.get("VIRTUAL_ENV") else []
    programs = dict.fromkeys(map(str, [*named, sys.executable, *active]))
    return [program for program in programs if os.access(program, os.X_OK)]


def _evaluate(path: Path, project: Project | None, request: dict[str, Any]) -> dict[str, Any]:
    # Under `--watch` this is the server's environment, whose credentials are only for its own project's code.
    outside = {name: value for name, value in os.environ.items() if not name.startswith(("SCHEDAPP_", "DJANGO_"))}
    for interpreter in _interpreters(path):
        found = _ask(interpreter, path, project.variables if project else outside, request)
        if "error" not in found:
            return found
        if not found.get("lacks_package"):
            break
    else:
        found["error"] += _PACKAGE_ADVICE
    raise InvalidInput([Problem(found["error"], (), _shown(found.get("file"), path), found.get("line"))])


def _ask(interpreter: str, path: Path, environment: dict[str, str], request: dict[str, Any]) -> dict[str, Any]:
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
