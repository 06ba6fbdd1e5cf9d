"""Finds what the project has to run.

That means importing its modules, which may be slow, fail or change its Celery app, so another process does it.
"""

import os
import sys
import time
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from django.conf import ENVIRONMENT_VARIABLE, settings

from schedapp.conf import app_options
from schedapp.importers.beat_app import run_probe
from schedapp.spec.problems import InvalidInput

_KEPT_SECONDS = 60
_one_at_a_time = Lock()


def read_celery_app() -> dict[str, Any]:
    """Return the `entries` that beat would start with, each task's `parameters`, and a few of the app's settings."""
    if app_options().standalone:
        raise InvalidInput("This is a standalone installation, which has no beat of its own; name a dump or an app.")
    if "error" in (answer := _ask("beat")):
        raise InvalidInput(f"Cannot read the project's Celery app: {answer['error']}")
    return answer


def step_choices() -> dict[str, Any]:
    """Return lists of `celery` tasks, `python` tasks and `manage` commands, and the `problems` that were met."""
    with _one_at_a_time:
        return _step_choices(time.monotonic() // _KEPT_SECONDS)


@lru_cache(maxsize=1)
def _step_choices(period: float) -> dict[str, Any]:
    answer = _ask("choices")
    return {"problems": [f"Cannot read the project: {answer['error']}"]} if "error" in answer else answer


def _ask(question: str) -> dict[str, Any]:
    # Under uWSGI or mod_wsgi, `sys.executable` is not Python.
    python = sys.executable if Path(sys.executable).name.startswith("python") else f"{sys.prefix}/bin/python3"
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), ENVIRONMENT_VARIABLE: settings.SETTINGS_MODULE or ""}
    return run_probe([python, "-P", "-m", __name__, question], os.environ | variables)
