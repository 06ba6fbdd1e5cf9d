"""Other schedulers' files and the project's celery beat, as the Import page takes them."""

from typing import Any

from pydantic import Field

from schedapp.api.router import EDITOR, Request, Router
from schedapp.api.schemas import Shape, fill
from schedapp.engine.definitions.beat_import import import_beat
from schedapp.engine.definitions.beat_return import switch_back
from schedapp.engine.definitions.text_import import import_text
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import Notice
from schedapp.importers.sources import SOURCES, Source
from schedapp.spec.base import Spec
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.wording import counted

router = Router(tags=["import"])


class TextIn(Spec):
    text: str
    external: bool = Field(False, description="Only watch the jobs, which go on running where they are.")
    timezone: str | None = Field(
        None, description="The zone of the machine that runs it. Default: the server's; UTC for Kubernetes."
    )
    system: bool = Field(False, description="Each line names a user, as in /etc/crontab.")
    user: str | None = Field(None, description="Whose crontab or user timer it is.")
    paused: bool = False
    queue: str | None = None
    team: str | None = None
    dry_run: bool = Field(False, description="Say what would be added, and save nothing.")


class BeatIn(Spec):
    switch_over: bool = Field(False, description="Activate the triggers, and disable beat's rows. Stop beat first.")
    switch_back: bool = Field(False, description="Undo a switch-over. Start beat afterwards.")
    dry_run: bool = Field(False, description="Say what would be done, and save nothing.")
    confirmed: bool = Field(False, description="Allow the runs that beat owes to start at once.")


class ImportOut(Shape):
    dry_run: bool
    jobs: list[dict[str, Any]] = Field(description="The definitions that were, or would be, added.")
    notices: list[Notice]


class TextOut(ImportOut):
    kind: str = Field(description="What the text was read as.")


class BeatOut(ImportOut):
    summary: str
    unchanged: int = Field(description="How many entries are here already.")
    starts_at_once: int = Field(description="How many entries beat owed a run.")


def _import(request: Request, body: TextIn, kind: str | None) -> Any:
    options = ImportOptions.parse(body.model_dump(exclude={"text", "dry_run"}))
    source, found = import_text(body.text, options, request.auth, request.now, dry_run=body.dry_run, kind=kind)
    return fill(TextOut, found, dry_run=body.dry_run, kind=source.key)


@router.post("/import", auth=EDITOR, response=TextOut)
def recognised(request: Request, body: TextIn) -> Any:
    """Add the jobs of any file that can be imported. No job is replaced, and one that is here already is left out."""
    return _import(request, body, None)


def _add_route(source: Source) -> None:
    def route(request: Request, body: TextIn) -> Any:
        return _import(request, body, source.key)

    route.__name__, route.__doc__ = source.key.replace("-", "_"), f"Add the jobs of {source.noun}, and of nothing else."
    router.post(f"/import/{source.key}", auth=EDITOR, response=TextOut)(route)


for _source in SOURCES.values():
    if _source.key != "celery-beat":  # That address is for the project's own.
        _add_route(_source)


@router.post("/import/celery-beat", auth=EDITOR, response=BeatOut)
def celery_beat(request: Request, body: BeatIn) -> Any:
    """In a Django project, add what its celery beat sends. The triggers are paused unless you switch over."""
    if body.switch_back:
        return _switch_back(request, body)
    done = import_beat(request.auth, **body.model_dump(exclude={"switch_back"}))
    jobs = [job.written() | {"triggers": [call.trigger for call in job.calls]} for job in done.jobs]
    summary = "Nothing was saved." if body.dry_run else done.summary(body.switch_over)
    return fill(BeatOut, done, dry_run=body.dry_run, jobs=jobs, summary=summary)


def _switch_back(request: Request, body: BeatIn) -> Any:
    if body.switch_over:
        raise InvalidInput("Either switch over or switch back, not both.")
    done = switch_back(request.auth, dry_run=body.dry_run)
    summary = f"This would switch off {counted(len(done.triggers), 'trigger')}." if body.dry_run else done.summary()
    return fill(BeatOut, done, dry_run=body.dry_run, jobs=[], summary=summary, unchanged=0, starts_at_once=0)
