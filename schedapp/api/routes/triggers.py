"""Triggers."""

from datetime import datetime
from itertools import islice
from typing import Any, Literal

from ninja import Body, Query
from pydantic import Field

from schedapp.api.changes import Changes, Editing, show_changes
from schedapp.api.router import EDITOR, VIEWER, Request, Router
from schedapp.api.schemas import (
    Labels,
    Page,
    PagingByTeam,
    Reply,
    Term,
    fill,
    page_of,
    read_from,
    readable,
)
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.stages import apply_earlier_edits
from schedapp.engine.webhooks.addresses import address_for
from schedapp.models import Trigger
from schedapp.models.fields import has_label
from schedapp.models.lookup import find_job, find_trigger
from schedapp.models.scope import of_teams
from schedapp.models.trigger_status import RESUMABLE, TriggerStatus
from schedapp.reports.history.why import zone_of
from schedapp.reports.upcoming.fires import Pauses, coming_fires, next_fire
from schedapp.spec.names import stored_name

router = Router(tags=["triggers"])
_FIRES_SHOWN = 5


class TriggerFilter(PagingByTeam):
    job: Term = ""
    label: Labels = []
    active: bool | None = None
    failing: bool | None = None


class TriggerOut(Reply):
    id: int
    job: str = read_from("job.name")
    name: str
    active: bool = Field(description="False while it is paused.")
    state: Literal["active", "paused", "suspended", "maintenance", "ended", "broken"]
    next_fire_at: datetime | None
    resume_at: datetime | None
    automation: str = Field(description="What starts it: `schedule`, the key of an event such as `after`, or `none`.")
    when: str = Field(description="Its schedule or its event, in words.")
    timezone: str
    schedule: str | None = read_from("schedule.name", "The named schedule that it uses.")
    source: str
    labels: dict[str, str]
    failing: bool
    problem: str


class TriggerDetail(TriggerOut):
    revision: int
    version: int = Field(description="Its job's `version`, unless it is from code and so has its own.")
    definition: dict[str, Any] = Field(description="As in a file. `PUT` takes it back.")
    next_fires: list[datetime]


class WebhookAddress(Reply):
    url: str = Field(description="Whoever has it can start the trigger.")


def show_trigger(trigger: Trigger, now: datetime, pauses: Pauses) -> dict[str, Any]:
    status = pauses.status(trigger, now)
    return fill(
        TriggerOut,
        trigger,
        state=TriggerStatus.PAUSED.value if status in RESUMABLE else status.value,
        next_fire_at=next_fire(trigger, now, pauses),
        when=trigger.describe() if trigger.is_readable() else "",
        timezone=zone_of(trigger).key,
    )


@router.get("/triggers", auth=VIEWER, response=Page[TriggerOut])
def list_triggers(request: Request, wanted: Query[TriggerFilter]) -> Any:
    """Triggers, oldest first."""
    triggers = Trigger.objects.live().filter(*map(has_label, wanted.label)).select_related("job", "schedule")
    triggers = triggers.filter(of_teams(chosen_teams(wanted.team, request.auth), "job__team"))
    if wanted.job:
        triggers = triggers.filter(job=find_job(wanted.job))
    if wanted.active is not None:
        triggers = triggers.filter(active=wanted.active)
    if wanted.failing is not None:
        triggers = triggers.filter(failing=wanted.failing)
    pauses = Pauses(request.now)
    return page_of(triggers, wanted, show=lambda trigger: show_trigger(trigger, request.now, pauses))


@router.post("/jobs/{job}/triggers", auth=EDITOR, response=Changes)
def create_trigger(request: Request, job: str, definition: Body[dict[str, Any]], options: Query[Editing]) -> Any:
    """Add a trigger, written as in a file."""
    result = edit.save_trigger(find_job(job), definition, request.auth, request.now, **options.model_dump())
    return show_changes(result, options.dry_run)


@router.get("/jobs/{job}/triggers/{name}", auth=VIEWER, response=TriggerDetail)
def get_trigger(request: Request, job: str, name: str) -> Any:
    """A trigger and its next fires."""
    trigger, pauses = find_trigger(f"{job}/{name}"), Pauses(now := request.now)
    return show_trigger(trigger, now, pauses) | {
        "revision": trigger.revision.number,
        "version": trigger.version,
        "definition": readable(trigger.written(), request.auth, trigger),
        "next_fires": [fire.starts for fire in islice(coming_fires(trigger, now, pauses), _FIRES_SHOWN)],
    }


@router.put("/jobs/{job}/triggers/{name}", auth=EDITOR, response=Changes)
def replace_trigger(
    request: Request, job: str, name: str, definition: Body[dict[str, Any]], options: Query[Editing]
) -> Any:
    """Create or replace a trigger. A new schedule applies from now on. Another `name` renames it."""
    result = edit.put_trigger(find_job(job), name, definition, request.auth, request.now, **options.model_dump())
    return show_changes(result, options.dry_run)


@router.delete("/jobs/{job}/triggers/{name}", auth=EDITOR, response=Changes)
def delete_trigger(request: Request, job: str, name: str, dry_run: bool = False) -> Any:
    """Delete a trigger. Run history stays."""
    apply_earlier_edits([find_job(job)], request.auth, request.now, [stored_name(name)])
    result = edit.delete(find_trigger(f"{job}/{name}"), request.auth, request.now, dry_run=dry_run)
    return show_changes(result, dry_run)


@router.post("/jobs/{job}/triggers/{name}/url", auth=EDITOR, response=WebhookAddress)
def webhook_address(request: Request, job: str, name: str, rotate: bool = False) -> Any:
    """A webhook's secret address, which the first call makes. `rotate` replaces it."""
    return {"url": address_for(find_trigger(f"{job}/{name}"), request.auth, request.now, rotate=rotate)}
