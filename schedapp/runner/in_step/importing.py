"""Imports job code and notices when it changes."""

# ruff: noqa: PTH112, PTH116, PTH117, PTH120 (importing pathlib would slow the start of every job process)

import os
import sys
from importlib import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PACKAGE = __file__.rsplit("/", 3)[0]
_FIXED = (os.path.dirname(os.__file__) + "/", _PACKAGE + "/", "<")


def load(name: str) -> "Any":
    """Return what `module:attribute` names."""
    module, _, attributes = name.partition(":")
    __import__(module)
    found: Any = sys.modules[module]
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def exists(name: str) -> bool:
    """Return whether the top package of `module:attribute` can be imported."""
    from importlib.util import find_spec

    return find_spec(name.partition(":")[0].partition(".")[0]) is not None


def is_editable(path: str, stored: "str | None" = None) -> bool:
    """Return whether this is the user's source: not Python's, ours, an installed package's or `stored` code."""
    return "-packages" not in path and not f"{path}/".startswith((*_FIXED, stored) if stored else _FIXED)


class Sources:
    """Installed packages are watched by their folders, which change when one is added or upgraded."""

    def __init__(self) -> None:
        # Python read their `.pth` files as it started, which for a fork server may have been long ago.
        self._stamps = {path: _modified(path) for path in sys.path if path.endswith("-packages")}
        self._links: dict[str, str] = {}
        self._resolved: set[str] = set()
        self._modules_seen = 0

    def resolve(self, path: str) -> str:
        """Return where the path leads now. If a link in it is later pointed elsewhere, the sources have changed."""
        if path not in self._resolved:
            self._resolved.add(path)
            if (real := os.path.realpath(path)) != path:
                self._links[path] = real
        return self._links.get(path, path)

    def watch(self, path: str) -> None:
        self._stamps[path] = _modified(path)

    def have_changed(self) -> bool:
        if any(os.path.realpath(path) != real for path, real in self._links.items()):
            return True
        return any(_modified(path) != stamp for path, stamp in self._stamps.items())

    def note_new(self, stored: "str | None") -> None:
        if len(sys.modules) == self._modules_seen:
            return
        self._modules_seen = len(sys.modules)
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or not os.path.isabs(path):
                continue
            if "-packages" in path:
                path = "".join(path.partition("-packages")[:2])
            elif not is_editable(path, stored):
                continue
            if path not in self._stamps:
                self._stamps[path] = _FreshLoader.read_at.get(path) or _modified(path)


class _FreshLoader(machinery.SourceFileLoader):
    read_at: "dict[str, int]" = {}  # Each file's stamp when it was read, as it may be edited while its job runs.

    def get_code(self, fullname: str) -> "Any":
        folder, name = os.path.split(self.path)
        stamp = self.read_at[self.path] = _modified(self.path)
        if _modified(f"{folder}/__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc") > stamp:
            return super().get_code(fullname)
        return self.source_to_code(self.get_data(self.path), self.path)


def distrust_old_bytecode(folder: str) -> None:
    """Recompile edited modules. Python's own check, by size and whole seconds, misses a quick edit."""

    def finder(path: str) -> "Any":
        if not (path.startswith(folder) and is_editable(path) and os.path.isdir(path)):
            raise ImportError
        compiled = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        return machinery.FileFinder(path, compiled, (_FreshLoader, machinery.SOURCE_SUFFIXES))

    sys.path_hooks.insert(0, finder)


class AfterImport:
    """A finder that calls `action` with the module which `name` gives, once that has been imported."""

    def __init__(self, name: "Callable[[], str | None]", action: "Callable[[Any], None]") -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = machinery.PathFinder.find_spec(name, path) if name == self._name() else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: "Any") -> None:
            execute(module)
            self._action(module)

        spec.loader.exec_module = execute_and_act
        return spec


def refuse_data_in(stored: str) -> None:
    """A stored copy of Django settings has its BASE_DIR in the copy, and would open an empty database there."""

    def check(settings: "Any") -> None:
        for name in ("DATABASES", "MEDIA_ROOT"):
            if os.path.realpath(stored) in (value := repr(getattr(settings, name, ""))) or stored in value:
                advice = f"To run the project in place, deploy the step with django_settings: {settings.__name__}"
                raise RuntimeError(f"{name} points into the stored copy of the code. {advice}")

    sys.meta_path.insert(0, AfterImport(lambda: os.environ.get("DJANGO_SETTINGS_MODULE"), check))


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
