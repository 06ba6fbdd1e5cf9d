"""Teams and their members."""

from typing import Any

from ninja import Query
from pydantic import Field

from schedapp.api.router import ADMIN, VIEWER, Request, Router
from schedapp.api.schemas import Page, Paging, Shape, Term, fill, page_of
from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts import teams
from schedapp.models import Team
from schedapp.models.lookup import find_team
from schedapp.spec.base import Spec

router = Router(tags=["teams"])


class MemberOut(Shape):
    user: str
    role: str
    from_provider: bool = Field(description="Whether a group gave it, so that it follows the provider.")


class TeamOut(Shape):
    name: str
    uses_shared_workers: bool
    members: list[MemberOut] | None = Field(description="Only for its members and administrators, as are `groups`.")
    groups: dict[str, str] | None = Field(description="The role of each group at the single sign-on provider.")


class NewTeam(Spec):
    name: Term
    uses_shared_workers: bool = Field(False, description="True needs `confirmed`.")


class TeamChange(Spec):
    uses_shared_workers: bool = Field(description="A change to true needs `confirmed`.")


class Grantee(Spec):
    user: Term = ""
    group: Term = Field("", description="Instead of `user`: a group at the single sign-on provider.")


class TeamGrant(Grantee):
    role: Term = Field(description="viewer, operator or editor")


@router.get("/teams", auth=VIEWER, response=Page[TeamOut])
def list_teams(request: Request, paging: Query[Paging]) -> Any:
    """Every team, by name."""
    return page_of(Team.objects.live(), paging, "name", lambda team: _show(team, request.auth))


@router.post("/teams", auth=ADMIN, response=TeamOut)
def create_team(request: Request, body: NewTeam, confirmed: bool = False) -> Any:
    """Create a team."""
    team = teams.create_team(actor=request.auth, now=request.now, confirmed=confirmed, **body.model_dump())
    return _show(team, request.auth)


@router.patch("/teams/{name}", auth=ADMIN, response=TeamOut)
def update_team(request: Request, name: Term, body: TeamChange, confirmed: bool = False) -> Any:
    """Let a team use the shared workers, or keep it to its own."""
    teams.update_team(team := find_team(name), request.auth, request.now, confirmed=confirmed, **body.model_dump())
    return _show(team, request.auth)


@router.delete("/teams/{name}", auth=ADMIN, response={204: None})
def delete_team(request: Request, name: Term) -> None:
    """Delete a team that owns no job, secret, channel or worker, and revoke its tokens."""
    teams.delete_team(find_team(name), request.auth, request.now)


@router.post("/teams/{name}/grant", auth=ADMIN, response=TeamOut)
def grant_team_role(request: Request, name: Term, body: TeamGrant) -> Any:
    """Give a user or a group a role in a team, or change that role."""
    teams.grant(team := find_team(name), actor=request.auth, now=request.now, **body.model_dump())
    return _show(team, request.auth)


@router.post("/teams/{name}/revoke", auth=ADMIN, response=TeamOut)
def revoke_team_role(request: Request, name: Term, body: Grantee) -> Any:
    """Take a user or a group out of a team."""
    teams.revoke(team := find_team(name), request.auth, request.now, **body.model_dump())
    return _show(team, request.auth)


def _show(team: Team, actor: Actor) -> dict[str, Any]:
    if actor.role_in(team.pk) < Role.VIEWER:
        return fill(TeamOut, team, members=None, groups=None)
    members = [fill(MemberOut, each, user=str(each.user.get_username())) for each in teams.members_of(team)]
    return fill(TeamOut, team, members=members)
