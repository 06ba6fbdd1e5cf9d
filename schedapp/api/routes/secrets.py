"""Secrets. No route returns a value."""

from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.api.router import MANAGER, Request, Router
from schedapp.api.schemas import Page, PagingByTeam, Shape, Term, page_by_name
from schedapp.engine.accounts.teams import chosen_teams, owning_team
from schedapp.engine.secrets import store as secrets
from schedapp.reports.catalog import secrets as reports
from schedapp.spec.base import Spec

router = Router(tags=["secrets"])


class SecretName(Shape):
    name: str


class SecretValue(Spec):
    value: str
    team: Term = Field("", description="Only this team's jobs can use it. An existing secret cannot change its team.")


@router.get("/secrets", auth=MANAGER, response=Page[reports.SecretInUse])
def list_secrets(request: Request, wanted: Query[PagingByTeam]) -> Any:
    """Names, and the jobs that use each. `is_set` is false for one that jobs name and nobody has set."""
    actor = request.auth
    return page_by_name(reports.list_secrets(actor.managed_teams, chosen_teams(wanted.team, actor)), wanted)


@router.put("/secrets/{name}", auth=MANAGER, response=SecretName)
def set_secret(request: Request, name: Term, body: SecretValue) -> Any:
    """Set a secret to exactly this value."""
    return {"name": secrets.set_secret(name, body.value, request.auth, request.now, owning_team(body.team)).name}


@router.delete("/secrets/{name}", auth=MANAGER, response=SecretName)
def delete_secret(request: Request, name: Term, confirmed: bool = False) -> Any:
    """Delete a secret. One that jobs use needs `confirmed`."""
    secrets.delete_secret(name, request.auth, request.now, confirmed=confirmed)
    return {"name": name}
