"""Calendar feeds of coming fires."""

from datetime import datetime
from typing import Any

from ninja import Query
from pydantic import BaseModel, Field

from schedapp.api.access import Needs, Request
from schedapp.api.paging import Id, Page, Paging, Term, page_of
from schedapp.api.replies import fill
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.engine.accounts import feeds
from schedapp.models import Feed
from schedapp.models.clock import current_time
from schedapp.models.scope import Scope
from schedapp.reports.upcoming.feed import scopes_in_words
from schedapp.spec.base import Spec

router = Router(tags=["feeds"])


class FeedIn(Spec):
    name: Term
    job: Term = ""
    label: Term = Field("", description="`key=value` or a bare key.")


class FeedOut(BaseModel):
    id: int
    name: str
    covers: str
    created_at: datetime
    created_by: str


class NewFeed(FeedOut):
    url: str = Field(description="Its only credential. It cannot be had again.")


def _show(rows: list[Feed]) -> list[dict[str, Any]]:
    return [fill(FeedOut, feed, covers=covers) for feed, covers in zip(rows, scopes_in_words(rows), strict=True)]


@router.get("/feeds", auth=Needs(Role.VIEWER), response=Page[FeedOut])
def list_feeds(request: Request, paging: Query[Paging]) -> Any:
    """Your feeds or, for an administrator, everybody's."""
    page = page_of(feeds.feeds_of(request.auth), paging, lambda feed: feed)
    return page | {"items": _show(page["items"])}


@router.post("/feeds", auth=Needs(Role.VIEWER), response=NewFeed)
def create_feed(request: Request, body: FeedIn) -> Any:
    """Make an iCalendar feed."""
    feed, url = feeds.create_feed(body.name, Scope.of(body.job, body.label), request.auth, current_time())
    return _show([feed])[0] | {"url": url}


@router.delete("/feeds/{feed_id}", auth=Needs(Role.VIEWER), response={204: None})
def revoke_feed(request: Request, feed_id: Id) -> None:
    """Stop a feed's address from working."""
    feeds.revoke_feed(feed_id, request.auth, current_time())
