"""Reads django-celery-beat's rows, as `dumpdata` writes them, into entries."""

import json
from datetime import datetime, timedelta
from typing import Any

from schedapp.importers.beat import CRONTAB_FIELDS, Entry, add_entries
from schedapp.importers.files import InputFile
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Imported
from schedapp.spec.problems import InvalidInput

Tables = dict[tuple[str, str], dict[str, Any]]  # The fields of each row, by its model and key.
SCHEDULE_KINDS = ("interval", "crontab", "clocked", "solar")
HOW_TO_DUMP = "make the file with: manage.py dumpdata django_celery_beat"


def read_dumps(found: Imported, files: list[InputFile], options: ImportOptions, now: datetime) -> None:
    for file in files:
        try:
            read_dump(file.data(), options, now, found)
        except InvalidInput as error:
            raise file.locate(error) from None


def read_dump(rows: Any, options: ImportOptions, now: datetime, found: Imported | None = None) -> Imported:
    tables: Tables = {}
    for index, row in enumerate(rows if isinstance(rows, list) else ()):
        if not (isinstance(row, dict) and isinstance(row.get("fields"), dict)):
            raise InvalidInput(f"expected model, pk and fields here; {HOW_TO_DUMP}", index)
        model = str(row.get("model")).lower().removeprefix("django_celery_beat.")
        tables[model, str(row.get("pk", f"row {index}"))] = row["fields"]
    tasks = [fields for (model, _), fields in tables.items() if model == "periodictask"]
    if not tasks:
        raise InvalidInput(f"this holds no periodic tasks; {HOW_TO_DUMP}")
    found = found or Imported()
    entries = entries_of_rows(found, tasks, tables)
    for entry in entries:  # Result backends and monitors know a periodic task by this header.
        entry.options["headers"]["periodic_task_name"] = entry.name
    if not (options.default_queue or options.external) and any(not entry.options["queue"] for entry in entries):
        advice = "if the app has task_routes or another default, give --default-queue or add each job's queue"
        found.warn("queue", f"tasks that name none are sent to the queue celery; {advice}")
    return add_entries(found, entries, options, now)


def entries_of_rows(found: Imported, tasks: list[dict[str, Any]], tables: Tables) -> list[Entry]:
    entries = []
    for task in tasks:
        # An entry with no name is called after its task.
        name = str(next((task[key] for key in ("name", "task") if task.get(key) not in (None, "")), "an entry"))
        try:
            entries.append(_entry(name, task, tables))
        except KeyError as error:
            found.leave_out(name, f"the field {error} is missing; {HOW_TO_DUMP}")
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            found.leave_out(name, str(error))
    return entries


def _entry(name: str, task: dict[str, Any], tables: Tables) -> Entry:
    kind = next((kind for kind in SCHEDULE_KINDS if task.get(kind) is not None), None)
    if kind is None or (fields := tables.get((f"{kind}schedule", str(task[kind])))) is None:
        raise ValueError(f"its schedule is not in the file; {HOW_TO_DUMP}")
    schedule: dict[str, Any] = {"unknown": "a solar schedule has no counterpart here"}
    if kind == "interval":
        schedule = {"seconds": timedelta(**{str(fields["period"]).lower(): int(fields["every"])}).total_seconds()}
    elif kind == "crontab":
        schedule = {key: fields.get(key, "*") for key in CRONTAB_FIELDS}
        schedule["timezone"] = str(fields.get("timezone") or "UTC")
    elif kind == "clocked":
        schedule = {"at": fields["clocked_time"]}
    options = {key: task.get(key) for key in ("queue", "exchange", "routing_key", "priority")}
    options["headers"] = {**(_stored_json(task, "headers") or {})}
    options["expires"] = task.get("expire_seconds") or None
    is_spent = task.get("one_off") and task.get("total_run_count")
    return Entry(
        name=name,
        task=task["task"],
        schedule=schedule,
        args=_stored_json(task, "args"),
        kwargs=_stored_json(task, "kwargs"),
        options=options,
        description=task.get("description") or "",
        enabled=bool(task.get("enabled", True)) and not is_spent,
        one_off=bool(task.get("one_off")),
        start=task.get("start_time"),
        end=task.get("expires"),
        # Beat counts an entry that has never run from when it was last saved.
        last_run=task.get("last_run_at") or (None if task.get("start_time") else task.get("date_changed")),
    )


def _stored_json(task: dict[str, Any], key: str) -> Any:
    try:
        return json.loads(task.get(key) or "null")
    except ValueError:
        raise ValueError(f"its {key} field is not JSON") from None
