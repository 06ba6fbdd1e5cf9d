"""Alert channels, and what has been sent to them. No route returns a channel's address."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from schedapp.alerts import channels
from schedapp.api.access import Needs, Request
from schedapp.api.paging import Page, Paging, Term, page_of
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.models import Alert, Channel
from schedapp.models.clock import current_time
from schedapp.spec.alerts import ChannelSettings, ChannelSpec

router = Router(tags=["alerts"])
State = Literal["pending", "sent", "failed"]


class ChannelOut(BaseModel):
    name: str
    service: str
    labels: list[str]
    default: bool
    on: list[str]


class AlertOut(BaseModel):
    id: int
    channel: str
    occasion: str
    title: str
    body: str
    path: str = Field(description="The page that shows the cause.")
    state: State
    tries: int
    error: str = Field(description="Why the last try failed. Only administrators are told the receiver's own words.")
    created_at: datetime
    next_try_at: datetime | None
    sent_at: datetime | None


class AlertFilters(Paging):
    channel: Term | None = None
    state: State | None = None


@router.get("/channels", auth=Needs(Role.VIEWER), response=Page[ChannelOut])
def list_channels(request: Request, paging: Query[Paging]) -> Any:
    """Every alert channel, by name."""
    return page_of(Channel.objects.all(), paging, _channel, order="name")


@router.put("/channels/{name}", auth=Needs(Role.ADMIN), response=ChannelOut)
def set_channel(request: Request, name: Term, body: ChannelSettings) -> Any:
    """Create a channel, or change the keys that are given."""
    spec = ChannelSpec.parse({"name": name, **body.written()})
    return _channel(channels.set_channel(spec, request.auth, current_time()))


@router.delete("/channels/{name}", auth=Needs(Role.ADMIN), response=ChannelOut)
def delete_channel(request: Request, name: Term) -> Any:
    """Delete a channel, and give up on the alerts that wait for it."""
    channel = channels.find_channel(name)
    channels.delete_channel(channel, request.auth, current_time())
    return _channel(channel)


@router.post("/channels/{name}/test", auth=Needs(Role.ADMIN), response=AlertOut)
def test_channel(request: Request, name: Term) -> Any:
    """Send a test now. The reply's `state` and `error` say how it went."""
    return _alert(channels.send_test(channels.find_channel(name), request.auth, current_time()), True)


@router.get("/alerts", auth=Needs(Role.VIEWER), response=Page[AlertOut])
def list_alerts(request: Request, filters: Query[AlertFilters]) -> Any:
    """Alerts of the last 30 days, newest first."""
    alerts = Alert.objects.filter(**filters.model_dump(include={"channel", "state"}, exclude_none=True))
    return page_of(alerts, filters, lambda alert: _alert(alert, request.auth.is_admin), order="-id")


def _channel(channel: Channel) -> dict[str, Any]:
    return {key: getattr(channel, key) for key in ChannelOut.model_fields}


def _alert(alert: Alert, is_admin: bool) -> dict[str, Any]:
    shown = {key: getattr(alert, key) for key in AlertOut.model_fields}
    return shown if is_admin or not alert.error else shown | {"error": "It could not be delivered."}
