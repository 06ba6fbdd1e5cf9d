"""Writes a Celery app's `beat_schedule` as JSON. It is run by path with the app's own Python."""

from __future__ import annotations

import json
import os
import shelve
import sys
from contextlib import suppress
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any


def find_app(name: str) -> Any:
    from celery import Celery
    from celery.app.utils import find_app as find_as_celery_does

    if name.endswith(".py"):
        path = Path(name).absolute()
        root, name = path.parent, path.stem
        while (root / "__init__.py").exists():
            root, name = root.parent, f"{root.name}.{name}"
        sys.path.insert(0, str(root))
    try:
        return find_as_celery_does(name)
    except AttributeError:  # A module of settings, with no app in it.
        module, app = import_module(name.partition(":")[0]), Celery()
        app.config_from_object(module, namespace="CELERY" if hasattr(module, "CELERY_BEAT_SCHEDULE") else None)
        return app


def last_runs(app: Any) -> dict[str, str]:
    """Read when each entry last ran from beat's own file, if that is here and readable."""
    with suppress(Exception), shelve.open(app.conf.beat_schedule_filename, "r") as state:
        return {name: entry.last_run_at.isoformat() for name, entry in state["entries"].items()}
    return {}


def schedule_of(schedule: Any, zone: str) -> dict[str, Any]:
    from celery import schedules

    schedule = schedules.maybe_schedule(schedule)
    if type(schedule) is schedules.schedule:
        return {"seconds": schedule.run_every.total_seconds(), "relative": schedule.relative}
    if type(schedule) is not schedules.crontab or schedule.nowfun:
        return {
            "unknown": f"its {type(schedule).__name__} schedule works out times in a way that has no counterpart here"
        }
    fields = {"timezone": zone}
    for name in ("minute", "hour", "day_of_month", "month_of_year", "day_of_week"):
        written = getattr(schedule, f"_orig_{name}")
        fields[name] = written if isinstance(written, str) else ",".join(map(str, sorted(getattr(schedule, name))))
    return fields


def entry_of(app: Any, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    task = app.tasks.get(entry["task"])
    own = {key: getattr(task, key, None) for key in ("queue", "exchange", "routing_key", "priority", "expires")}
    options = {key: value for key, value in {**own, **entry.get("options", {})}.items() if value is not None}
    args, kwargs = list(entry.get("args") or ()), dict(entry.get("kwargs") or {})
    options = app.amqp.router.route(options, entry["task"], args, kwargs)
    for key in ("queue", "exchange"):
        options[key] = getattr(options.get(key), "name", options.get(key))
    if isinstance(options.get("expires"), timedelta):
        options["expires"] = options["expires"].total_seconds()
    schedule = schedule_of(entry["schedule"], str(app.timezone))
    if entry.get("relative") and "seconds" in schedule:
        schedule["relative"] = True
    found = {
        "name": name,
        "task": entry["task"],
        "schedule": schedule,
        "args": args,
        "kwargs": kwargs,
        "options": options,
    }
    return dict(json.loads(json.dumps(found)))


def probe(name: str) -> dict[str, Any]:
    app = find_app(name)
    app.loader.import_default_modules()  # Tasks may name their own queues, and signals may add entries.
    app.finalize()
    entries, known = [], last_runs(app)
    for key, entry in app.conf.beat_schedule.items():
        try:
            entries.append({**entry_of(app, key, entry), "last_run": known.get(key)})
        except (TypeError, ValueError, KeyError) as error:
            entries.append({"name": key, "task": "", "schedule": {"unknown": f"{type(error).__name__}: {error}"}})
    warnings = []
    if "json" not in (app.conf.accept_content or ()) and "application/json" not in (app.conf.accept_content or ()):
        warnings.append("the Celery connector sends JSON; add json to the app's accept_content")
    if app.conf.broker_transport_options or app.conf.broker_use_ssl:
        warnings.append(
            "broker_transport_options and broker_use_ssl are not carried over; only the broker's address is"
        )
    if str(app.conf.result_backend).startswith(("db", "django-db", "file", "mongodb")) and app.conf.result_expires:
        warnings.append("beat also sends celery.backend_cleanup daily at 04:00 to delete old results; add a job for it")
    broker = app.conf.broker_url
    return {"entries": entries, "warnings": warnings, "broker": broker if isinstance(broker, str) else None}


if __name__ == "__main__":
    here = str(Path(__file__).parent)
    sys.path[:] = [str(Path.cwd()), *(entry for entry in sys.path if entry != here)]
    try:
        answer = probe(sys.argv[1])
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    Path(sys.argv[2]).write_text(json.dumps(answer))
    os._exit(0)  # The app may have left threads running.
