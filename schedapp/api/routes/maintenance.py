"""Skipping one fire, and maintenance pauses."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.api.changes import DryRun
from schedapp.api.router import OPERATOR, VIEWER, Request, Router
from schedapp.api.schemas import Id, Page, Paging, Reply, Term, fill, page_of, read_from
from schedapp.engine.scheduling.pause import end_pause, skip_fire, start_maintenance
from schedapp.models import Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.lookup import find_trigger
from schedapp.reports.catalog.search import matching_triggers
from schedapp.reports.history.why import zone_of
from schedapp.reports.upcoming.chains.impact import impact_of_maintenance
from schedapp.reports.upcoming.pauses import coming_skips, due_time, next_due, pauses_of_cause, skipped_fire
from schedapp.spec.base import Spec, ZoneName
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import NotFound
from schedapp.timetable.zones import get_zone

router = Router(tags=["one-off changes"])


class FireIn(Spec):
    trigger: Term = Field(description="`JOB/NAME`.")
    due: Term | None = Field(
        None, description="Its due time or its start, in the schedule's zone unless it has an offset. Default: next."
    )

    def read(self) -> tuple[Trigger, datetime | None]:
        trigger = find_trigger(self.trigger)
        return trigger, due_time(trigger, read_moment(self.due, "due", zone_of(trigger))) if self.due else None


class SkippedFire(Reply):
    job: str = read_from("trigger.job.name")
    trigger: str = read_from("trigger.name")
    due_at: datetime = read_from("start")
    reason: str


class MaintenanceIn(Spec):
    until: Term = Field(description="When it ends by itself: a time, or a duration from its start.")
    start: Term | None = Field(None, description="A time, or a duration from now. Now, if left out.")
    label: Term = Field("", description="`key=value` or a bare key. Without one, it pauses everything.")
    note: Term = ""
    timezone: ZoneName = Field("UTC", description="For times without an offset.")
    dry_run: bool = Field(False, description="Only say what it would hit downstream.")


class MaintenanceOut(Reply):
    id: int
    label: str
    starts_at: datetime = read_from("start")
    until: datetime | None = read_from("end")
    reason: str


class MaintenanceStarted(MaintenanceOut):
    triggers: int = Field(description="How many it covers as things stand.")


@router.get("/skipped-fires", auth=VIEWER, response=Page[SkippedFire])
def list_skipped_fires(request: Request, paging: Query[Paging]) -> Any:
    """Coming fires that somebody has asked to skip."""
    return page_of(coming_skips(request.now), paging)


@router.post("/skipped-fires", auth=OPERATOR, response=SkippedFire)
def skip_one_fire(request: Request, body: FireIn) -> Any:
    """Skip one coming fire."""
    trigger, due = body.read()
    return skip_fire(trigger, due or next_due(trigger, request.now), request.auth, request.now)


@router.delete("/skipped-fires", auth=OPERATOR, response=SkippedFire)
def restore_fire(request: Request, fire: Query[FireIn]) -> Any:
    """Take a skip back, so that the fire runs after all."""
    pause = skipped_fire(*fire.read(), request.now)
    end_pause(pause, request.auth, request.now)
    return pause


@router.get("/maintenance", auth=VIEWER, response=Page[MaintenanceOut])
def list_maintenance(request: Request, paging: Query[Paging]) -> Any:
    """Maintenance pauses that are in force or still to come."""
    return page_of(pauses_of_cause(PauseCause.MAINTENANCE, request.now), paging)


@router.post("/maintenance", auth=OPERATOR, response=MaintenanceStarted | DryRun)
def begin_maintenance(request: Request, body: MaintenanceIn) -> Any:
    """Pause everything, or the triggers with a label. Their due times are recorded and never replayed."""
    now, zone = request.now, get_zone(body.timezone)
    start = read_moment(body.start, "start", zone, after=now) if body.start else now
    until = read_moment(body.until, "until", zone, after=start)
    pause = start_maintenance(
        request.auth, now, until, start=start, label=body.label, note=body.note, dry_run=body.dry_run
    )
    if body.dry_run:
        return DryRun(dry_run=True, downstream=impact_of_maintenance(pause, now))
    return fill(MaintenanceStarted, pause, triggers=matching_triggers(label=pause.label).count())


@router.delete("/maintenance/{pause_id}", auth=OPERATOR, response={204: None})
def end_maintenance(request: Request, pause_id: Id) -> None:
    """End a maintenance pause early, or call off one that has not begun."""
    if (pause := pauses_of_cause(PauseCause.MAINTENANCE, request.now).filter(pk=pause_id).first()) is None:
        raise NotFound(f"there is no maintenance pause {pause_id} in force or to come")
    end_pause(pause, request.auth, request.now)
