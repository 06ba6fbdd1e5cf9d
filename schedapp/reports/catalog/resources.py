"""Versions of named schedules, calendars and pools, by which a form finds that somebody else has changed one."""

import hashlib

from django.db.models import QuerySet

from schedapp.models import Calendar, Pool, Schedule
from schedapp.models.fields import to_json
from schedapp.spec.names import stored_name
from schedapp.spec.problems import Conflict, InvalidInput


def version_of(row: Schedule | Calendar | Pool) -> str:
    """These tables have no version column, so a hash of the content stands in for one."""
    return hashlib.sha256(to_json(row.written()).encode()).hexdigest()[:16]


def check_as_opened(rows: QuerySet[Schedule | Calendar | Pool], name: str, version: str | None) -> None:
    """Refuse a stale form. Call it in the transaction that saves; `version` is None for a new row."""
    current = rows.filter(name=stored_name(name)).first()
    if version is None and current:
        raise InvalidInput("this name is taken; choose another", "name")
    if version is not None and (current is None or version_of(current) != version):
        raise Conflict(f"Somebody changed {name} since you opened it.")
