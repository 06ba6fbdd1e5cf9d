"""The Django project that schedapp is an app of, as a step's process must find it."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

from django.conf import ENVIRONMENT_VARIABLE, settings
from django.utils.functional import LazyObject

from schedapp.conf import app_options
from schedapp.runner.in_step.importing import is_editable
from schedapp.runner.task import Project

_SECRET_NAME = re.compile(r"(?i)(SECRET|PASS(WORD|WD|PHRASE)?|PWD|TOKEN|KEY|CREDENTIAL|DSN)S?(_FALLBACKS|_?\d+)?$")
_NAME_OF_A_THING = re.compile(r"[a-z_.]+")  # As in ROUTING_KEY = "task.default".
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/]*:(\S+)@|\bpassword=([^\s&;]+)", re.IGNORECASE)
# To mask an ordinary word would garble logs, and give it away.
_SHORTEST_SECRET, _ORDINARY_WORDS = 8, {"postgres", "password"}


def own_project() -> Project | None:
    """Return None on a standalone installation. Call it early: a link such as `current` may soon lead elsewhere."""
    if not settings.configured or app_options().standalone or not os.environ.get(ENVIRONMENT_VARIABLE):
        return None
    return _describe(os.environ[ENVIRONMENT_VARIABLE])


@cache
def _describe(module: str) -> Project:
    script = _as_typed(sys.argv[0])
    links = {str(folder.resolve()): str(folder) for folder in script.parents if folder.is_symlink()}

    def through_link(path: str) -> str:
        """Python has resolved the link in most paths, which would tie steps to this release."""
        real = next((real for real in links if f"{path}/".startswith(f"{real}/")), None)
        return links[real] + path.removeprefix(real) if real else path

    folders = [str(Path(entry).absolute()) for entry in sys.path if Path(entry).is_dir()]
    paths = list(dict.fromkeys(through_link(folder) for folder in folders if is_editable(folder)))
    holders = (path for path in paths if any(Path(path, module.split(".")[0] + end).exists() for end in ("", ".py")))
    variables = dict(os.environ)
    if "PYTHONPATH" in variables:
        variables["PYTHONPATH"] = os.pathsep.join(map(through_link, variables["PYTHONPATH"].split(os.pathsep)))
    values = {name: value for name, value in vars(import_module(module)).items() if name.isupper()}
    folder = str(script.parent) if script.name == "manage.py" else next(holders, str(_as_typed(".")))
    found = set(_secrets_in([variables, values])) - _ORDINARY_WORDS
    return Project(
        settings=module,
        folder=folder,
        paths=paths if folder in paths else [*paths, folder],
        interpreter=through_link(sys.executable),
        variables=variables,
        secrets=sorted(secret for secret in found if len(secret) >= _SHORTEST_SECRET),
    )


def _as_typed(path: str) -> Path:
    """Return the full path with its links, which only the shell's PWD keeps."""
    folder = os.environ.get("PWD", "")
    return Path(os.path.normpath(Path(folder if Path(folder).resolve() == Path.cwd() else "", path).absolute()))


def _secrets_in(value: object, name: str = "") -> Iterator[str]:
    """Yield the values that have a secret's name, and the passwords in addresses."""
    if issubclass(type(value), LazyObject):  # Even `isinstance` would evaluate it.
        return
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets_in(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets_in(item, name)
    elif isinstance(value, str):
        for password in map("".join, _PASSWORD_IN_ADDRESS.findall(value)):
            yield from (password, unquote(password))
        is_path = value.startswith("/") and os.path.exists(value)  # noqa: PTH110
        is_name = name.upper().endswith("KEY") and "SECRET" not in name.upper() and _NAME_OF_A_THING.fullmatch(value)
        if _SECRET_NAME.search(name) and not (is_path or is_name):
            yield value
