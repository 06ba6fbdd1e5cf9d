"""Writes a Celery app's `beat_schedule` as JSON. It is run by path with the app's own Python."""

from __future__ import annotations

import json
import os
import shelve
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

CLEANUP = "celery.backend_cleanup"
TASK_OPTIONS = ("queue", "exchange", "routing_key", "priority", "expires", "time_limit", "soft_time_limit")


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


def routed_options(app: Any, entry: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Add what the task and the app's routes would, for a sender that has neither."""
    own = {key: getattr(app.tasks.get(entry["task"]), key, None) for key in TASK_OPTIONS}
    options = {key: value for key, value in {**own, **options}.items() if value is not None}
    return dict(app.amqp.router.route(options, entry["task"], entry["args"], entry["kwargs"]))


def entry_of(app: Any, name: str, entry: dict[str, Any], routed: bool) -> dict[str, Any]:
    task, schedule = app.tasks.get(entry["task"]), schedule_of(entry["schedule"], str(app.timezone))
    if entry.get("relative") and "seconds" in schedule:
        schedule["relative"] = True
    found = {
        "name": name,
        "task": entry["task"],
        "schedule": schedule,
        "args": list(entry.get("args") or ()),
        "kwargs": dict(entry.get("kwargs") or {}),
        "enabled": bool(entry.get("enabled", True)),  # Only django-celery-beat reads this and `one_off`.
        "one_off": bool(entry.get("one_off")),
        "has_result": task is not None and not task.ignore_result,
    }
    options = dict(entry.get("options") or {})
    if "expire_seconds" in options:
        options["expires"] = options.pop("expire_seconds")
    if routed:
        options = routed_options(app, found, options)
    for key, value in options.items():
        if isinstance(value, timedelta):
            options[key] = value.total_seconds()
        elif key in ("queue", "exchange"):
            options[key] = getattr(value, "name", value)
    return dict(json.loads(json.dumps({**found, "options": options})))


def needs_cleanup(app: Any) -> bool:
    """Whether the result backend keeps old results until beat sends a task to delete them."""
    from celery.app.backends import by_url

    backend = app.backend_cls or app.conf.result_backend
    if not (backend and app.conf.result_expires) or backend == "disabled":
        return False
    return not by_url(backend, app.loader)[0].supports_autoexpire


def entries_of(app: Any, routed: bool) -> list[dict[str, Any]]:
    """Return the entries that beat would start with."""
    from celery.schedules import crontab

    app.loader.import_default_modules()  # Tasks may name their own queues, and signals may add entries.
    app.finalize()
    declared = dict(app.conf.beat_schedule)
    if needs_cleanup(app):
        declared.setdefault(CLEANUP, {"task": CLEANUP, "schedule": crontab("0", "4"), "options": {"expires": 43_200}})
    entries, known = [], last_runs(app)
    for given, entry in declared.items():
        key = str(entry.get("task") if given is None else given)
        try:
            entries.append({**entry_of(app, key, entry, routed), "last_run": known.get(key)})
        except (TypeError, ValueError, KeyError) as error:
            entries.append({"name": key, "task": "", "schedule": {"unknown": f"{type(error).__name__}: {error}"}})
    return entries


def probe(name: str) -> dict[str, Any]:
    app = find_app(name)
    entries, warnings = entries_of(app, routed=True), []
    if "json" not in (app.conf.accept_content or ()) and "application/json" not in (app.conf.accept_content or ()):
        warnings.append("the Celery connector sends JSON; add json to the app's accept_content")
    if app.conf.broker_transport_options or app.conf.broker_use_ssl:
        warnings.append(
            "broker_transport_options and broker_use_ssl are not carried over; only the broker's address is"
        )
    broker, backend = app.conf.broker_url, app.backend_cls or app.conf.result_backend
    # With these settings, the backend's address alone does not lead to a result that can be read.
    if app.conf.result_serializer != "json" or app.conf.result_backend_transport_options:
        backend = None
    addresses = {key: url if isinstance(url, str) else None for key, url in (("broker", broker), ("backend", backend))}
    return {"entries": entries, "warnings": warnings, "prefix": sys.prefix, **addresses}


def reply(find: Callable[[], dict[str, Any]]) -> None:
    """Write what is found to the file that the last argument names, and end the process."""
    try:
        answer = find()
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    Path(sys.argv[-1]).write_text(json.dumps(answer))
    os._exit(0)  # The app may have left threads running.


if __name__ == "__main__":
    here = str(Path(__file__).parent)
    sys.path[:] = [str(Path.cwd()), *(entry for entry in sys.path if entry != here)]
    reply(lambda: probe(sys.argv[1]))
