"""Crontabs and the project's celery beat, as the Import page takes them."""

from typing import Any

from pydantic import BaseModel, Field

from schedapp.api.router import EDITOR, Request, Router
from schedapp.api.schemas import fill
from schedapp.engine.definitions.beat_import import import_beat
from schedapp.engine.definitions.crontab_import import import_crontab
from schedapp.importers.crontab import CrontabOptions
from schedapp.importers.result import Notice
from schedapp.spec.base import Spec
from schedapp.spec.moments import machine_zone

router = Router(tags=["import"])


class CrontabIn(Spec):
    text: str
    timezone: str | None = Field(None, description="The zone of the machine that ran it. Default: the server's.")
    system: bool = Field(False, description="Each line names a user, as in /etc/crontab.")
    user: str | None = Field(None, description="Whose crontab it is. Default: the jobs run as the worker's user.")
    paused: bool = False
    queue: str | None = None
    dry_run: bool = Field(False, description="Say what would be added, and save nothing.")


class BeatIn(Spec):
    switch_over: bool = Field(False, description="Activate the triggers, and disable beat's rows. Stop beat first.")
    dry_run: bool = Field(False, description="Say what would be done, and save nothing.")
    confirmed: bool = Field(False, description="Allow the runs that beat owes to start at once.")


class CrontabOut(BaseModel):
    dry_run: bool
    jobs: list[dict[str, Any]] = Field(description="The definitions that were, or would be, added.")
    notices: list[Notice]


class BeatOut(CrontabOut):
    summary: str
    unchanged: int = Field(description="How many entries are here already.")
    starts_at_once: int = Field(description="How many entries beat owed a run.")


@router.post("/import/crontab", auth=EDITOR, response=CrontabOut)
def crontab(request: Request, body: CrontabIn) -> Any:
    """Add a crontab's jobs. No job is replaced, and a line that is here already is left out."""
    keys = body.model_dump(exclude={"text", "dry_run"}) | {"timezone": body.timezone or machine_zone()}
    found = import_crontab(body.text, CrontabOptions.parse(keys), request.auth, request.now, dry_run=body.dry_run)
    return fill(CrontabOut, found, dry_run=body.dry_run)


@router.post("/import/celery-beat", auth=EDITOR, response=BeatOut)
def celery_beat(request: Request, body: BeatIn) -> Any:
    """In a Django project, add what its celery beat sends. The triggers are paused unless you switch over."""
    done = import_beat(request.auth, **body.model_dump())
    jobs = [job.written() | {"triggers": [call.trigger for call in job.calls]} for job in done.jobs]
    summary = "Nothing was saved." if body.dry_run else done.summary(body.switch_over)
    return fill(BeatOut, done, dry_run=body.dry_run, jobs=jobs, summary=summary)
