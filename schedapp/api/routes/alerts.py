"""Alert channels, and what has been sent to them. No route returns a channel's address."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import BaseModel, Field

from schedapp.alerts import channels
from schedapp.alerts.occasions import Occasion
from schedapp.api.access import Needs, Request
from schedapp.api.paging import Page, Paging, Term, page_of
from schedapp.api.replies import fill
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.models import Alert, Channel
from schedapp.models.clock import current_time
from schedapp.models.enums import AlertState
from schedapp.spec.alerts import ChannelSettings, ChannelSpec

router = Router(tags=["alerts"])


class ChannelOut(BaseModel):
    name: str
    service: str
    labels: list[str]
    default: bool
    on: list[str]


class AlertOut(BaseModel):
    id: int
    channel: str
    occasion: Occasion
    title: str
    body: str
    path: str = Field(description="The page that shows the cause, relative to the dashboard's address.")
    state: AlertState
    tries: int
    error: str = Field(description="Why the last try failed. Only administrators are told the receiver's own words.")
    created_at: datetime
    next_try_at: datetime | None
    sent_at: datetime | None


class AlertFilters(Paging):
    channel: Term | None = None
    state: AlertState | None = None


@router.get("/channels", auth=Needs(Role.VIEWER), response=Page[ChannelOut])
def list_channels(request: Request, paging: Query[Paging]) -> Any:
    """Every alert channel, by name."""
    return page_of(Channel.objects.all(), paging, lambda channel: fill(ChannelOut, channel), order="name")


@router.put("/channels/{name}", auth=Needs(Role.ADMIN), response=ChannelOut)
def set_channel(request: Request, name: Term, body: ChannelSettings) -> Any:
    """Create a channel, or change the keys that are given."""
    spec = ChannelSpec.parse({"name": name, **body.written()})
    return fill(ChannelOut, channels.set_channel(spec, request.auth, current_time()))


@router.delete("/channels/{name}", auth=Needs(Role.ADMIN), response=ChannelOut)
def delete_channel(request: Request, name: Term) -> Any:
    """Delete a channel, and give up on the alerts that wait for it."""
    channel = channels.find_channel(name)
    channels.delete_channel(channel, request.auth, current_time())
    return fill(ChannelOut, channel)


@router.post("/channels/{name}/test", auth=Needs(Role.ADMIN), response=AlertOut)
def test_channel(request: Request, name: Term) -> Any:
    """Send a test now. The reply's `state` and `error` say how it went."""
    return _alert(channels.send_test(channels.find_channel(name), request.auth, current_time()), is_admin=True)


@router.get("/alerts", auth=Needs(Role.VIEWER), response=Page[AlertOut])
def list_alerts(request: Request, filters: Query[AlertFilters]) -> Any:
    """Alerts of the last 30 days, newest first."""
    alerts = Alert.objects.filter(**filters.model_dump(include={"channel", "state"}, exclude_none=True))
    return page_of(alerts, filters, lambda alert: _alert(alert, request.auth.is_admin), order="-id")


def _alert(alert: Alert, is_admin: bool) -> dict[str, Any]:
    shown = fill(AlertOut, alert)
    return shown if is_admin or not alert.error else shown | {"error": "It could not be delivered."}
