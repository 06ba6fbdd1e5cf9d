"""Alert channels, and what has been sent to them. No route returns a channel's address."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.alerts import channels
from schedapp.alerts.digest import digest_for
from schedapp.api.router import MANAGER, VIEWER, Request, Router
from schedapp.api.schemas import Page, PagingByTeam, Reply, TeamName, Term, fill, page_of
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.models import Alert, Channel
from schedapp.models.enums import AlertState, Occasion
from schedapp.models.scope import of_teams
from schedapp.spec.alerts import ChannelSettings, ChannelSpec

router = Router(tags=["alerts"])


class ChannelOut(Reply):
    name: str
    team: TeamName
    service: str
    labels: list[str]
    default: bool
    on: list[str]
    digest: str = Field(description="When it gets the weekly digest. Empty if it gets none.")
    digest_due_at: datetime | None


class DigestOut(Reply):
    title: str
    body: str


class AlertOut(Reply):
    id: int
    channel: str
    occasion: Occasion
    title: str
    body: str
    path: str = Field(description="The page that shows the cause, relative to the dashboard's address.")
    state: AlertState
    tries: int
    error: str = Field(
        description="Why the last try failed. Only those who manage the channel are told the receiver's own words."
    )
    created_at: datetime
    next_try_at: datetime | None
    sent_at: datetime | None = Field(description="When the first recipient got it. Others may have refused it.")


class AlertFilters(PagingByTeam):
    channel: Term | None = None
    state: AlertState | None = None


@router.get("/channels", auth=VIEWER, response=Page[ChannelOut])
def list_channels(request: Request, wanted: Query[PagingByTeam]) -> Any:
    """Alert channels by name, without those of other teams."""
    found = Channel.objects.filter(of_teams(chosen_teams(wanted.team, request.auth))).select_related("team")
    return page_of(found, wanted, "name")


@router.put("/channels/{name}", auth=MANAGER, response=ChannelOut)
def set_channel(request: Request, name: Term, body: ChannelSettings) -> Any:
    """Create a channel, or change the keys that are given."""
    spec = ChannelSpec.parse({"name": name, **body.written()})
    return channels.set_channel(spec, request.auth, request.now)


@router.delete("/channels/{name}", auth=MANAGER, response=ChannelOut)
def delete_channel(request: Request, name: Term) -> Any:
    """Delete a channel, and give up on the alerts that wait for it."""
    channel = channels.find_channel(name)
    channels.delete_channel(channel, request.auth, request.now)
    return channel


@router.post("/channels/{name}/test", auth=MANAGER, response=AlertOut)
def test_channel(request: Request, name: Term) -> Any:
    """Send a test now. The reply's `state` and `error` say how it went."""
    return channels.send_test(channels.find_channel(name), request.auth, request.now)


@router.get("/channels/{name}/digest", auth=VIEWER, response=DigestOut)
def preview_digest(request: Request, name: Term) -> Any:
    """The channel's weekly digest as it would be now. Nothing is sent."""
    return digest_for(channels.find_channel(name), request.now)


@router.get("/alerts", auth=VIEWER, response=Page[AlertOut])
def list_alerts(request: Request, filters: Query[AlertFilters]) -> Any:
    """Alerts of the last 30 days, newest first."""
    alerts = Alert.objects.filter(of_teams(chosen_teams(filters.team, request.auth), "team_id"))
    alerts = alerts.filter(**filters.model_dump(include={"channel", "state"}, exclude_none=True))
    if request.auth.is_admin:
        return page_of(alerts, filters, "-id")
    own = set(Channel.objects.filter(of_teams(request.auth.managed_teams)).values_list("name", flat=True))
    return page_of(alerts, filters, "-id", lambda alert: alert if alert.channel in own else _without_error_text(alert))


def _without_error_text(alert: Alert) -> dict[str, Any]:
    summary = "It did not reach every recipient." if alert.sent_at else "It could not be delivered."
    return fill(AlertOut, alert, error=alert.error and summary)
