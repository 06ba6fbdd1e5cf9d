"""Stored definitions as they would stand in a file."""

from typing import Any

from schedapp.models import Calendar, Job, Pool, Schedule, Trigger


def written_job(job: Job, triggers: list[Trigger] | None = None) -> dict[str, Any]:
    """Return the job with its triggers, which are read from the database unless they are given."""
    if triggers is None:
        triggers = list(job.triggers.filter(deleted_at=None).select_related("schedule").order_by("id"))
    written = [trigger.written() for trigger in triggers]
    return {"name": job.name, **job.current.definition, **({"triggers": written} if written else {})}


def written_resource(row: Schedule | Calendar | Pool) -> dict[str, Any]:
    if isinstance(row, Calendar):
        return dict(row.definition)
    keys = {"slots": row.slots} if isinstance(row, Pool) else row.definition
    return {"name": row.name, **({"description": row.description} if row.description else {}), **keys}
