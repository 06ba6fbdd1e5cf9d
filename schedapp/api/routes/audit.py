"""Who changed or did what."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.api.router import VIEWER, Request, Router
from schedapp.api.schemas import Id, Page, PagingByTeam, Shape, Term, fill, page_of, readable
from schedapp.engine.access import Actor
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.models import Event
from schedapp.models.enums import Door
from schedapp.models.lookup import find_trigger
from schedapp.reports.history import audit
from schedapp.spec.base import ZoneName

router = Router(tags=["audit"])


class EventFilters(PagingByTeam):
    job: Term | None = Field(None, description="With its triggers and its runs.")
    trigger: Term | None = Field(None, description="JOB/NAME")
    run: Id | None = None
    actor: Term | None = None
    door: Term | None = Field(None, description=", ".join(Door))
    action: Term | None = Field(None, description="Whole, as in trigger.paused, or just the kind: trigger.")
    subject: Term | None = Field(None, description="Any part of the thing's name.")
    since: Term | None = Field(None, description="A date or time.")
    until: Term | None = Field(None, description="A date alone includes that day.")
    timezone: ZoneName = Field("UTC", description="For times without an offset.")


class AuditEvent(Shape):
    id: int
    at: datetime
    actor: str
    door: Door
    action: str
    subject: str
    before: Any
    after: Any
    changes: list[audit.Difference]


@router.get("/audit", auth=VIEWER, response=Page[AuditEvent])
def list_audit_events(request: Request, filters: Query[EventFilters]) -> Any:
    """The audit log, newest first. Only administrators see what concerns users, or others' tokens and secrets."""
    query = audit.AuditQuery.parse(filters.model_dump(include=set(audit.AuditQuery.model_fields)))
    events = audit.find_events(query, filters.timezone, request.auth.managed_teams)
    events = audit.about_teams(events, chosen_teams(filters.team, request.auth))
    if filters.trigger:
        events = events.filter(trigger=find_trigger(filters.trigger))
    return page_of(events.select_related("job"), filters, "-id", lambda event: _event(event, request.auth))


def _event(event: Event, actor: Actor) -> dict[str, Any]:
    changes = audit.differences(event, can_edit=actor.edits(event))
    return fill(
        AuditEvent,
        event,
        before=readable(event.before, actor, event),
        after=readable(event.after, actor, event),
        changes=changes,
    )
