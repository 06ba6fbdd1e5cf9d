"""Makes and revokes the secret addresses of calendar feeds."""

import secrets
from datetime import datetime
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from pydantic import Field

from schedapp import page_paths
from schedapp.conf import app_options
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role, User, role_of
from schedapp.engine.public_address import link_to
from schedapp.engine.transactions import write_transaction
from schedapp.models import Feed
from schedapp.models.account import credential_digest
from schedapp.models.scope import Scope
from schedapp.spec.base import Name, Spec, Text
from schedapp.spec.problems import InvalidInput

MOST_FEEDS_EACH = 100


class _Request(Spec):
    name: Name
    label: Annotated[Text, Field(max_length=500)] = ""


def create_feed(name: str, scope: Scope, actor: Actor, now: datetime) -> tuple[Feed, str]:
    """Return the feed and its address, which cannot be had again. A feed shows only names and schedules."""
    actor.require(Role.NONE)
    if actor.user_id is None and not actor.is_admin:
        raise PermissionDenied("A feed belongs to a user, so a team's token cannot make one.")
    asked, secret = _Request.parse({"name": name.strip(), "label": scope.label}), secrets.token_urlsafe(32)
    with write_transaction():
        owner_id = _owner_id(actor)
        if Feed.objects.filter(owner=owner_id, revoked_at=None).count() >= MOST_FEEDS_EACH:
            raise InvalidInput(f"you have {MOST_FEEDS_EACH} feeds already; revoke one first")
        feed = Feed.objects.create(
            owner_id=owner_id,
            name=asked.name,
            digest=credential_digest(secret),
            filter=scope._asdict(),
            created_at=now,
            created_by=actor.name,
        )
        audit.record(actor, now, "feed.created", feed, after=feed.filter)
    return feed, link_to(page_paths.feed_file(secret))


def _owner_id(actor: Actor) -> Any:
    """The local CLI has only an operating-system account's name, which in a project could be any customer's too."""
    if actor.user_id is None and app_options().standalone:
        namesake = User.objects.filter(username=actor.name).first()
        return namesake.pk if namesake and role_of(namesake) else None
    return actor.user_id


def feeds_of(actor: Actor) -> QuerySet[Feed]:
    """Return the feeds that this actor may see and revoke: an administrator has everybody's."""
    feeds = Feed.objects.filter(revoked_at=None).select_related("owner").order_by("id")
    return feeds if actor.is_admin else feeds.filter(owner__in=[actor.user_id])


def revoke_feed(feed_id: int, actor: Actor, now: datetime) -> Feed:
    actor.require(Role.NONE)
    with write_transaction():
        if (feed := feeds_of(actor).filter(pk=feed_id).first()) is None:
            raise InvalidInput(f"you have no feed {feed_id}")
        feed.revoked_at = now
        feed.save(update_fields=["revoked_at"])
        audit.record(actor, now, "feed.revoked", feed, feed.filter)
    return feed


def feed_for(secret: str) -> Feed | None:
    """Return None once it is revoked, or while its owner may not sign in."""
    feed = Feed.objects.filter(digest=credential_digest(secret), revoked_at=None).select_related("owner").first()
    return feed if feed and (feed.owner is None or role_of(feed.owner)) else None
