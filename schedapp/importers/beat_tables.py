"""django-celery-beat's tables, in the project that this process belongs to. Without that app there are no rows."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.models import F

from schedapp.importers.beat import Entry
from schedapp.importers.beat_dump import SCHEDULE_KINDS, Tables, entries_of_rows
from schedapp.importers.beat_probe import CLEANUP
from schedapp.importers.result import Imported

_APP = "django_celery_beat"
_BATCH = 5000


def beat_database() -> str:
    return router.db_for_write(_model("periodictask")) if apps.is_installed(_APP) else DEFAULT_DB_ALIAS


def project_entries(found: Imported, app: dict[str, Any]) -> list[Entry]:
    """Return the rows, with the app's entries written over those of the same name, as beat does when it starts."""
    tables: Tables = {
        (f"{kind}schedule", str(row["id"])): row for kind in SCHEDULE_KINDS for row in _rows(f"{kind}schedule")
    }
    if not getattr(settings, "DJANGO_CELERY_BEAT_TZ_AWARE", True):
        tables = {key: row | {"timezone": app["timezone"]} for key, row in tables.items()}
    entries = {entry.name: entry for entry in entries_of_rows(found, _rows("periodictask"), tables)}
    # Beat adds this row whatever the backend. The app lists it only if there is something to delete.
    if CLEANUP in entries and all(keys["name"] != CLEANUP for keys in app["entries"]):
        found.leave_out(entries.pop(CLEANUP).name, "the result backend leaves it nothing to delete")
    for keys in app["entries"]:
        own = Entry(**keys)
        if row := entries.get(own.name):
            kept = {key: getattr(row, key) for key in ("description", "start", "end", "last_run")}
            own = replace(own, **kept, enabled=row.enabled and own.enabled, one_off=row.one_off or own.one_off)
        entries[own.name] = own
    return list(entries.values())


def is_beat_running(wake_seconds: float) -> bool:
    """Beat saves its last runs only every three minutes, but does so as soon as it is told of a change.

    So this notices a beat that has sent something since it last saved. `wake_seconds` is its longest sleep.
    """
    if not has_tables():
        return False
    counts = _model("periodictask").objects.using(beat_database()).values_list("pk", "total_run_count")
    before = dict(counts)
    _model("periodictasks").update_changed()
    time.sleep(wake_seconds + 1)
    return any(count != before.get(key, count) for key, count in counts.all())


def disable_rows(names: Collection[str]) -> int:
    """Return how many were enabled. A beat that is running, or is started again, sends them no more."""
    if not has_tables():
        return 0
    tasks = _model("periodictask").objects.using(beat_database())
    keys = [key for key, name in tasks.filter(enabled=True).values_list("pk", "name") if name in names]
    for first in range(0, len(keys), _BATCH):
        tasks.filter(pk__in=keys[first : first + _BATCH]).update(enabled=False)
    _model("periodictasks").update_changed()
    return len(keys)


def enable_rows(last_runs: dict[str, datetime | None]) -> int:
    """Return how many there were. A row that is given no last run keeps its own."""
    if not has_tables():
        return 0
    tasks, keys_by_run = _model("periodictask").objects.using(beat_database()), defaultdict(list)
    for key, name in tasks.values_list("pk", "name"):
        if name in last_runs:
            keys_by_run[last_runs[name]].append(key)
    for last_run, keys in keys_by_run.items():
        for first in range(0, len(keys), _BATCH):
            tasks.filter(pk__in=keys[first : first + _BATCH]).update(
                enabled=True, last_run_at=last_run or F("last_run_at")
            )
    _model("periodictasks").update_changed()
    return sum(map(len, keys_by_run.values()))


def _model(name: str) -> Any:
    return apps.get_model(_APP, name)


def has_tables() -> bool:
    tables = connections[beat_database()].introspection.table_names
    return apps.is_installed(_APP) and _model("periodictask")._meta.db_table in tables()


def _rows(name: str) -> list[dict[str, Any]]:
    if not has_tables():
        return []
    fields = [field.name for field in _model(name)._meta.fields]
    return list(_model(name).objects.using(beat_database()).order_by("pk").values(*fields))
