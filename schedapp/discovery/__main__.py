"""Sets the project up, imports its tasks and commands, and describes them."""

import inspect
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import django
from django.apps import apps
from django.core.management import get_commands, load_command_class
from django.utils.module_loading import module_has_submodule

from schedapp.importers.beat_probe import entries_of, reply
from schedapp.sdk.connectors.base import ConnectorFailed
from schedapp.sdk.connectors.celery_task.apps import Apps, project_app

_BEATS_LONGEST_SLEEP = 5
# The rest of Django's own commands are for development, or wait for somebody to answer.
_DJANGOS_COMMANDS = ("check", "clearsessions", "dumpdata", "remove_stale_contenttypes")


def for_beat() -> dict[str, Any]:
    try:
        app = Apps({}, {}).sender  # The one that the imported jobs will use.
    except ConnectorFailed as error:
        return {"error": str(error)}
    entries = entries_of(app, routed=False)
    return {
        "entries": entries,
        "parameters": {name: _nameable_parameters(task.run) for name, task in app.tasks.items()},
        "timezone": str(app.timezone),
        "wake_seconds": app.conf.beat_max_loop_interval or _BEATS_LONGEST_SLEEP,
    }


def _nameable_parameters(function: Callable[..., Any]) -> list[str]:
    """Return the names under which positional arguments can be passed instead."""
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.POSITIONAL_ONLY for each in parameters):
        return []
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


class Choices:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # By their cause, which several imports may share.

    def found(self) -> dict[str, Any]:
        for config in apps.get_app_configs():
            if module_has_submodule(config.module, "tasks"):
                with self._reading(f"{config.name}.tasks"):
                    import_module(f"{config.name}.tasks")
        lists = {"celery": self._celery_tasks, "python": self._django_tasks, "manage": self._commands}
        found: dict[str, Any] = {}
        for kind, choices in lists.items():
            with self._reading("the project"):
                found[kind] = sorted(choices(), key=lambda choice: choice["value"])
        return found | {"problems": list(self.problems.values())}

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"[:300]
            self.problems.setdefault(cause, f"Cannot read {what}: {cause}")

    def _celery_tasks(self) -> Iterator[dict[str, Any]]:
        if (app := project_app()) is None:
            return
        with self._reading("Celery's tasks"):
            app.loader.import_default_modules()
        for name, task in app.tasks.items():
            if not name.startswith(("celery.", "schedapp.")):
                yield _function_choice(name, task.run)

    def _django_tasks(self) -> Iterator[dict[str, Any]]:
        modules = (sys.modules.get(name) for name in ("django.tasks.base", "django_tasks.base"))
        classes = tuple(module.Task for module in modules if module)
        # Unlike `isinstance`, this does not wake the lazy objects that modules hold.
        held = (value for module in list(sys.modules.values()) for value in getattr(module, "__dict__", {}).values())
        tasks = {value.module_path: value for value in held if issubclass(type(value), classes)}
        for task in tasks.values():
            yield _function_choice(f"{task.func.__module__}:{task.func.__qualname__}", task.func, task.takes_context)

    def _commands(self) -> Iterator[dict[str, Any]]:
        for name, app in get_commands().items():
            if app == "schedapp" or (app.startswith("django.") and name not in _DJANGOS_COMMANDS):
                continue
            with self._reading(f"the command {name}"):
                command = load_command_class(app, name)
                # The usage of its own arguments, without those that every command has.
                parser = ArgumentParser("", add_help=False)
                command.add_arguments(parser)  # type: ignore[arg-type]
                usage = " ".join(parser.format_usage().split()[1:])
                yield {"value": name, "takes": f" {usage}", "about": _first_paragraph(str(command.help))}


def _function_choice(value: str, function: Callable[..., Any], skipped: int = 0) -> dict[str, Any]:
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    parameters = parameters[skipped:]
    named = (each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    return {
        "value": value,
        "takes": f"({', '.join(map(str, parameters))})",
        "about": _first_paragraph(function.__doc__ or ""),
        "arguments": "\n".join(f"{each.name}=…" for each in named),
    }


def _first_paragraph(text: str) -> str:
    return " ".join(text.strip().partition("\n\n")[0].split())[:200]


def _answer() -> dict[str, Any]:
    django.setup()
    return for_beat() if sys.argv[1] == "beat" else Choices().found()


reply(_answer)
