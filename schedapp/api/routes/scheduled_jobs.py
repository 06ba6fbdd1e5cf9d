"""LOC's scheduled jobs."""

from typing import Any
from uuid import UUID

from ninja import Query

from schedapp.api.changes import Changes, show_changes
from schedapp.api.router import EDITOR, VIEWER, Request, Router
from schedapp.api.schemas import Page, Paging, Shape, page_by_name
from schedapp.engine.definitions import edit
from schedapp.models import Trigger
from schedapp.models.lookup import find_scheduled_job, scheduled_jobs

router = Router(tags=["scheduled jobs"])


class ProcessOut(Shape):
    pid: UUID
    job: str
    trigger: str
    revision: int | str


class ScheduledJobOut(Shape):
    name: str
    description: str
    schedule: str | None
    schedule_id: UUID
    jobs: list[ProcessOut]


def _show(name: str, triggers: list[Trigger]) -> ScheduledJobOut:
    description, schedule = triggers[0].definition.get("description", ""), triggers[0].schedule
    jobs = [
        ProcessOut(pid=t.job.uuid, job=t.job.name, trigger=t.name, revision=t.definition.get("revision", "latest"))
        for t in triggers
    ]
    return ScheduledJobOut(
        name=name, description=description, schedule=schedule.name, schedule_id=schedule.uuid, jobs=jobs
    )


@router.get("/scheduled-jobs", auth=VIEWER, response=Page[ScheduledJobOut])
def list_scheduled_jobs(request: Request, paging: Query[Paging]) -> Any:
    """Scheduled jobs that were deployed from LOC files."""
    return page_by_name([_show(name, triggers) for name, triggers in scheduled_jobs().items()], paging)


@router.get("/scheduled-jobs/{name}", auth=VIEWER, response=ScheduledJobOut)
def get_scheduled_job(request: Request, name: str) -> Any:
    """A scheduled job."""
    return _show(name, find_scheduled_job(name))


@router.delete("/scheduled-jobs/{name}", auth=EDITOR, response=Changes)
def delete_scheduled_job(request: Request, name: str, dry_run: bool = False) -> Any:
    """Delete a scheduled job's triggers. Its schedule, its jobs and their history stay."""
    return show_changes(edit.delete_scheduled_job(name, request.auth, request.now, dry_run=dry_run), dry_run)
