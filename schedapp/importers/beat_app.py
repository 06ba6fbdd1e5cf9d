"""Reads the `beat_schedule` of a Celery app, by running `beat_probe` with the app's own Python."""

import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

from schedapp.importers.beat import Entry, add_entries
from schedapp.importers.beat_dump import HOW_TO_DUMP
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported
from schedapp.spec.celery_tasks import why_unfollowable
from schedapp.spec.problems import InvalidInput

_IMPORT_SECONDS = 120


def read_app(app: str, python: str | None, options: ImportOptions, now: datetime) -> Imported:
    """Read an app, named as for `celery -A` or as a file, with the Python that has its packages."""
    active = Path(os.environ.get("VIRTUAL_ENV", sys.prefix), "bin/python")
    python = python or (str(active) if active.exists() else sys.executable)
    answer = run_probe([python, str(Path(__file__).with_name("beat_probe.py")), app])
    if "error" in answer:
        advice = "give a dumpdata file, or an app as for celery -A, from its project's folder and environment"
        raise InvalidInput(f"cannot read {app}: {answer['error']}; {advice}")
    if not answer["entries"]:
        raise InvalidInput(f"{app} has no beat_schedule; if its entries are in a database, {HOW_TO_DUMP}")
    found = Imported()
    entries = [Entry(**entry) for entry in answer["entries"]]
    if options.external:
        return add_entries(found, entries, options, now)
    for message in answer["warnings"]:
        found.warn(app, message)
    if (backend := answer["backend"]) and (reason := _why_not_followed(backend, answer["prefix"])):
        found.warn(app, f"the jobs only send their tasks, and do not follow the results: {reason}")
        backend = None
    options = options.model_copy(update={"broker": options.broker or answer["broker"], "backend": backend})
    return add_entries(found, entries, options, now)


def _why_not_followed(backend: str, apps_environment: str) -> str | None:
    if reason := why_unfollowable(backend):
        return reason
    if "://" not in backend:
        return "the backend is not named by an address"
    if apps_environment != sys.prefix and not backend.startswith(("redis://", "rediss://")):
        return "schedapp's environment may lack the backend's driver; install that, and add follow and backend"
    return None


def run_probe(command: list[str], env: dict[str, str] | None = None) -> dict[str, Any]:
    """Return what a program that ends in `beat_probe.reply` found, or else its `error`."""
    with tempfile.TemporaryDirectory() as scratch:
        reply = Path(scratch, "reply.json")
        try:
            subprocess.run([*command, reply], env=env, stdin=subprocess.DEVNULL, stdout=2, timeout=_IMPORT_SECONDS)
        except OSError as error:
            return {"error": f"cannot start {command[0]}: {error.strerror}"}
        except subprocess.TimeoutExpired:
            return {"error": f"importing it took more than {_IMPORT_SECONDS} seconds"}
        return json.loads(reply.read_text()) if reply.exists() else {"error": "Python ended without an answer"}
