"""Who changed or did what."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import BaseModel, Field

from schedapp.api.access import Needs, Request
from schedapp.api.paging import Id, Page, Paging, Term, page_of
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.models import Event
from schedapp.models.lookup import find_trigger
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.history import audit
from schedapp.spec.base import ZoneName

router = Router(tags=["audit"])


class EventFilters(Paging):
    job: Term | None = Field(None, description="With its triggers and its runs.")
    trigger: Term | None = Field(None, description="JOB/NAME")
    run: Id | None = None
    actor: Term | None = None
    door: Term | None = Field(None, description=", ".join(audit.DOORS))
    action: Term | None = Field(None, description="Whole, as in trigger.paused, or just the kind: trigger.")
    subject: Term | None = Field(None, description="Any part of the thing's name.")
    since: Term | None = Field(None, description="A date or time.")
    until: Term | None = Field(None, description="A date alone includes that day.")
    timezone: ZoneName = Field("UTC", description="For times without an offset.")


class EventChange(BaseModel):
    key: str
    before: str | None
    after: str | None


class AuditEvent(BaseModel):
    id: int
    at: datetime
    actor: str
    door: str
    action: str
    subject: str
    before: Any
    after: Any
    changes: list[EventChange]


@router.get("/audit", auth=Needs(Role.VIEWER), response=Page[AuditEvent])
def list_audit_events(request: Request, filters: Query[EventFilters]) -> Any:
    """The audit log, newest first. Only administrators see what concerns users, tokens and secrets."""
    query = audit.AuditQuery.parse(filters.model_dump(include=set(audit.AuditQuery.model_fields)))
    events = audit.find_events(query, filters.timezone, is_admin=request.auth.is_admin)
    if filters.trigger:
        events = events.filter(trigger=find_trigger(filters.trigger))
    return page_of(events, filters, lambda event: _event(event, request.auth.can_edit), order="-id")


def _event(event: Event, can_edit: bool) -> dict[str, Any]:
    shown = {key: getattr(event, key) for key in AuditEvent.model_fields if key != "changes"}
    changes = [change._asdict() for change in audit.differences(event, can_edit=can_edit)]
    return (shown if can_edit else hidden(shown)) | {"changes": changes}
