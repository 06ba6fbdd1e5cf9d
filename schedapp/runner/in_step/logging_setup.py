"""Lets a Python step's `logging` reach its log from INFO up, without importing that slow module for steps that do not.

No handler is added, so `basicConfig` still works and a job's own handlers print nothing twice.
"""

import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def log_from_info() -> None:
    if "logging" in sys.modules:
        _configure(sys.modules["logging"])
    else:
        sys.meta_path.insert(0, _ConfigureOnImport())


def _configure(logging: "Any") -> None:
    if getattr(logging, "lastResort", None) and not logging.root.handlers:
        logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.INFO)
        logging.lastResort.setFormatter(logging.Formatter(logging.BASIC_FORMAT))


class _ConfigureOnImport:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = PathFinder.find_spec(name) if name == "logging" else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_configure(module: "Any") -> None:
            execute(module)
            _configure(module)

        spec.loader.exec_module = execute_and_configure
        return spec
