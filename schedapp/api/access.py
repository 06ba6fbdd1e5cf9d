"""Who is calling: a token's user, or the CLI in this very process."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts.users import user_for_token
from schedapp.models.clock import current_time
from schedapp.models.enums import Door

# A WSGI key that no HTTP header can produce.
LOCAL_ACTOR = "schedapp.actor"


class Request(HttpRequest):
    """A request as routes get it."""

    auth: Actor


class Needs(HttpBearer):
    """Every route says `auth=Needs(role)`."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def __call__(self, request: HttpRequest) -> Actor | None:
        actor: Actor | None = request.META.get(LOCAL_ACTOR) or super().__call__(request)
        if actor:
            actor.require(self.role)
        return actor

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        user = user_for_token(token, current_time())
        door = Door.CLI if request.headers.get("User-Agent", "").startswith("schedapp-cli") else Door.API
        return Actor.of(user, door) if user else None
