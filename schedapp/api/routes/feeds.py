"""Calendar feeds of coming fires."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.api.router import VIEWER, Request, Router
from schedapp.api.schemas import Id, Page, Paging, Shape, TeamChoice, Term, fill, page_of
from schedapp.engine.accounts import feeds
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.models import Feed
from schedapp.models.scope import Scope
from schedapp.reports.upcoming.feed import scopes_in_words
from schedapp.spec.base import Spec

router = Router(tags=["feeds"])


class FeedIn(Spec):
    name: Term
    job: Term = ""
    label: Term = Field("", description="`key=value` or a bare key.")
    team: TeamChoice = ""


class FeedOut(Shape):
    id: int
    name: str
    covers: str
    created_at: datetime
    created_by: str


class NewFeed(FeedOut):
    url: str = Field(description="Its only credential. It cannot be had again.")


def _show(rows: list[Feed]) -> list[dict[str, Any]]:
    return [fill(FeedOut, feed, covers=covers) for feed, covers in zip(rows, scopes_in_words(rows), strict=True)]


@router.get("/feeds", auth=VIEWER, response=Page[FeedOut])
def list_feeds(request: Request, paging: Query[Paging]) -> Any:
    """Your feeds or, for an administrator, everybody's."""
    page = page_of(feeds.feeds_of(request.auth), paging)
    return page | {"items": _show(page["items"])}


@router.post("/feeds", auth=VIEWER, response=NewFeed)
def create_feed(request: Request, body: FeedIn) -> Any:
    """Make an iCalendar feed."""
    scope = Scope.of(body.job, body.label, chosen_teams(body.team, request.auth))
    feed, url = feeds.create_feed(body.name, scope, request.auth, request.now)
    return _show([feed])[0] | {"url": url}


@router.delete("/feeds/{feed_id}", auth=VIEWER, response={204: None})
def revoke_feed(request: Request, feed_id: Id) -> None:
    """Stop a feed's address from working."""
    feeds.revoke_feed(feed_id, request.auth, request.now)
