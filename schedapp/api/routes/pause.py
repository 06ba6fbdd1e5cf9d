"""Pausing and resuming triggers, one or many at a time."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from pydantic import Field

from schedapp.api.changes import DryRun
from schedapp.api.router import OPERATOR, Request, Router
from schedapp.api.routes.triggers import TriggerDetail, TriggerOut, get_trigger, show_trigger
from schedapp.api.schemas import Labels, Term
from schedapp.engine.scheduling.pause import pause_triggers, require_future, resume_triggers
from schedapp.models import Trigger
from schedapp.models.fields import has_label
from schedapp.models.lookup import find_job, find_trigger
from schedapp.reports.history.why import zone_of
from schedapp.reports.upcoming.chains.impact import impact_of_pausing
from schedapp.reports.upcoming.fires import Pauses
from schedapp.spec.base import Spec
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import InvalidInput

router = Router(tags=["triggers"])


class PauseIn(Spec):
    until: Term | None = Field(None, description="A duration, or a time; one without an offset is in its zone.")
    dry_run: bool = Field(False, description="Only say what it would hit downstream.")


class ResumeIn(Spec):
    confirmed: bool = Field(False, description="Agree to the runs that a first activation starts at once.")


class Chosen(Spec):
    """The triggers that fit all that is given."""

    triggers: list[Term] = Field([], max_length=1000, description="Each `JOB/NAME`.")
    job: Term | None = None
    label: Labels = []
    all: bool = Field(False, description="Needed if nothing else is given.")

    def find(self) -> list[Trigger]:
        if not (self.triggers or self.job or self.label or self.all):
            raise InvalidInput("choose the triggers by name, by job or by label, or ask for all")
        found = Trigger.objects.live().filter(*map(has_label, self.label)).select_related("job", "schedule")
        if self.job is not None:
            found = found.filter(job=find_job(self.job))
        if self.triggers:
            found = found.filter(pk__in=[find_trigger(reference).pk for reference in self.triggers])
        if not (triggers := list(found.order_by("id"))):
            raise InvalidInput("there are no such triggers")
        return triggers


class PauseManyIn(Chosen, PauseIn):
    pass


class ResumeManyIn(Chosen, ResumeIn):
    pass


@router.post("/jobs/{job}/triggers/{name}/pause", auth=OPERATOR, response=TriggerDetail | DryRun)
def pause_trigger(request: Request, job: str, name: str, body: PauseIn = PauseIn()) -> Any:  # noqa: B008
    """Pause a trigger. Its due times are recorded as paused and never replayed."""
    triggers = [find_trigger(f"{job}/{name}")]
    if body.dry_run:
        return _dry_run(triggers, body.until, request.now)
    _pause(triggers, body.until, request)
    return get_trigger(request, job, name)


@router.post("/jobs/{job}/triggers/{name}/resume", auth=OPERATOR, response=TriggerDetail)
def resume_trigger(request: Request, job: str, name: str, body: ResumeIn = ResumeIn()) -> Any:  # noqa: B008
    """Resume a trigger at its next due time."""
    resume_triggers([find_trigger(f"{job}/{name}")], request.auth, request.now, confirmed=body.confirmed)
    return get_trigger(request, job, name)


@router.post("/triggers/pause", auth=OPERATOR, response=list[TriggerOut] | DryRun)
def pause_many(request: Request, body: PauseManyIn) -> Any:
    """Pause some triggers, and list those that changed. A pause that already lasts longer stays as it is."""
    triggers = body.find()
    if body.dry_run:
        return _dry_run(triggers, body.until, request.now)
    _pause(triggers, body.until, request, shorten=False)
    shown = zip(triggers, _show_reloaded(triggers, request.now), strict=True)
    return [after for before, after in shown if before.active or before.resume_at != after["resume_at"]]


@router.post("/triggers/resume", auth=OPERATOR, response=list[TriggerOut])
def resume_many(request: Request, body: ResumeManyIn) -> Any:
    """Resume those of some triggers that are paused, and list them."""
    paused = [trigger for trigger in body.find() if not trigger.active]
    resume_triggers(paused, request.auth, request.now, confirmed=body.confirmed)
    return _show_reloaded(paused, request.now)


def _by_end(triggers: list[Trigger], until: str | None, now: datetime) -> dict[datetime | None, list[Trigger]]:
    """Read `until` in each trigger's zone. It is refused if it has passed in any."""
    by_zone, by_end = defaultdict(list), defaultdict[datetime | None, list[Trigger]](list)
    for trigger in triggers:
        by_zone[zone_of(trigger)].append(trigger)
    for zone, theirs in by_zone.items():
        end = None if until is None else read_moment(until, "until", zone, after=now)
        require_future(end, now)
        by_end[end] += theirs
    return by_end


def _pause(triggers: list[Trigger], until: str | None, request: Request, *, shorten: bool = True) -> None:
    for end, theirs in _by_end(triggers, until, request.now).items():
        pause_triggers(theirs, request.auth, request.now, end, shorten=shorten)


def _dry_run(triggers: list[Trigger], until: str | None, now: datetime) -> DryRun:
    ends = {trigger.pk: end for end, theirs in _by_end(triggers, until, now).items() for trigger in theirs}
    return DryRun(dry_run=True, downstream=impact_of_pausing(ends, now))


def _show_reloaded(triggers: list[Trigger], now: datetime) -> list[dict[str, Any]]:
    pauses = Pauses(now)
    fresh = Trigger.objects.select_related("job", "schedule").in_bulk([trigger.pk for trigger in triggers])
    return [show_trigger(fresh[trigger.pk], now, pauses) for trigger in triggers]
