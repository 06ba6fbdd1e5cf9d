"""Lets a Python step's `logging` reach its log from INFO up, without importing that slow module for steps that do not.

No handler is added, so `basicConfig` still works and a job's own handlers print nothing twice.
"""

import sys

from schedapp.runner.in_step.importing import AfterImport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def log_from_info() -> None:
    if "logging" in sys.modules:
        _configure(sys.modules["logging"])
    else:
        sys.meta_path.insert(0, AfterImport(lambda: "logging", _configure))


def _configure(logging: "Any") -> None:
    if getattr(logging, "lastResort", None) and not logging.root.handlers:
        logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.INFO)
        logging.lastResort.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
