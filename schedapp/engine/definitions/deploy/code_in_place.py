"""Refuses a mistyped command, function or settings module of a Django project. It reads source, and runs none."""

import ast
import inspect
import pkgutil
import sys
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.management import get_commands

from schedapp.engine.definitions.deploy.source_location import SourceLocation
from schedapp.project import own_project
from schedapp.runner.in_step.importing import is_editable
from schedapp.sdk.deploy.bundling import syntax_of
from schedapp.spec.actions import command_words
from schedapp.spec.problems import did_you_mean
from schedapp.spec.step import runs_in_own_project

# With any of these keys, a step may find code that this process cannot.
_MAY_EXTEND_PATH = ("interpreter", "workdir", "django_settings", "env_file", "queue")


class CodeCheck:
    """For one deploy, whose steps may name the same code many times."""

    def __init__(self) -> None:
        self._project = own_project()
        self._commands = cache(inspect.unwrap(get_commands))  # Django's own cache would lack a new command.
        self._fault = cache(_fault_in)

    def check(self, step: dict[str, Any], location: SourceLocation) -> None:
        project = self._project if runs_in_own_project(step) else None
        is_django = project or step.get("django_settings")
        if step.get("manage") and not is_django:
            raise location.error("name the project that has this command, with workdir and django_settings", "manage")
        if is_django and isinstance(step.get("cache"), dict) and not step["cache"].get("version"):
            raise location.error("the cache cannot tell when code in place changes; give it a version", "cache")
        if step.get("image"):
            return
        if step.get("code"):
            self._check_stored(step, location)
            return
        if not is_django:
            return
        folder = Path(step.get("folder") or "", step.get("workdir") or "")
        roots = (*(project.paths if project else ()), *([str(folder)] if folder.is_absolute() else ()))
        is_all_known = bool(project) and not (
            any(map(step.get, _MAY_EXTEND_PATH)) or "PYTHONPATH" in step.get("env_vars", ())
        )
        for key in ("django_settings", "setup", "python"):
            if step.get(key) and (fault := self._fault(step[key], roots, is_all_known)):
                raise location.error(fault, key)
            is_all_known &= not step.get(key)  # A set-up function may add to the path.
        if step.get("manage") and is_all_known and (name := command_words(step["manage"])[0]) not in self._commands():
            message = f"the project has no command {name!r}{did_you_mean(name, list(self._commands()))}"
            raise location.error(message, "manage")

    def _check_stored(self, step: dict[str, Any], location: SourceLocation) -> None:
        """The plain command stores the code that it sends to a server, as it cannot tell that this is a project."""
        module = (step.get("python") or "").partition(":")[0]
        if self._project and module and len(_specs_of(module, self._project.paths)) > module.count("."):
            advice = f"deploy with manage.py schedapp deploy, or add django_settings: {self._project.settings}"
            raise location.error(
                f"{module} is the project's own, and would run as a copy without Django; {advice}", "python"
            )


def _fault_in(name: str, roots: tuple[str, ...], is_all_known: bool) -> str | None:
    """Return what is wrong with a `module` or a `module:function`, where that is certain."""
    module, _, function = name.partition(":")
    parts, function = module.split("."), function.partition(".")[0]
    if is_all_known and function in getattr(sys.modules.get(module), "__dict__", ()):
        return None
    specs = _specs_of(module, list(roots))
    installed = None if parts[0] == "__main__" else find_spec(parts[0])
    if (installed and installed.origin and not is_editable(installed.origin)) or not (specs or is_all_known):
        return None
    if installed and not specs:  # Through a finder of its own, as an editable install may be.
        return None
    if len(specs) < len(parts):
        folders = specs[-1].submodule_search_locations or [] if specs else roots
        others = [".".join([*parts[: len(specs)], found.name]) for found in pkgutil.iter_modules(folders)]
        missing = ".".join(parts[: len(specs) + 1])
        return f"the project has no module {missing!r}{did_you_mean(missing, others)}"
    names = _names_in(specs[-1].origin or "")
    if function and names and not names & {function, "*", "__getattr__", "globals"}:
        return f"{module} has no function {function!r}{did_you_mean(function, sorted(names))}"
    return None


def _specs_of(module: str, folders: list[str]) -> list[ModuleSpec]:
    """Return each package on the way to the module, and then the module, for as far as they exist."""
    specs = []
    for part in module.split("."):
        if not (spec := PathFinder.find_spec(part, folders)):
            break
        specs.append(spec)
        folders = list(spec.submodule_search_locations or ())
    return specs


def _names_in(file: str) -> set[str]:
    """Return every name that the file defines, imports or uses. There are none if it cannot be read as source."""
    names = set()
    for node in ast.walk(syntax_of(Path(file))):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name):
            names.add(node.id)
    return names
