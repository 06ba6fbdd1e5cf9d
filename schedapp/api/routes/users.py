"""Users and their tokens."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import Field

from schedapp.api.router import ADMIN, VIEWER, Request, Router
from schedapp.api.schemas import (
    Id,
    Page,
    Paging,
    PagingByTeam,
    Reply,
    Shape,
    TeamName,
    Term,
    fill,
    page_of,
    read_from,
)
from schedapp.engine.access import Role, User, given_role
from schedapp.engine.accounts import passwords, users
from schedapp.engine.accounts.teams import chosen_teams, owning_team, teams_with_role
from schedapp.engine.public_address import link_to
from schedapp.models import Token
from schedapp.models.scope import of_teams
from schedapp.spec.base import Spec

router = Router(tags=["users"])


class UserOut(Reply):
    name: str
    role: str
    email: str
    state: Literal["active", "invited", "disabled"]
    last_sign_in_at: datetime | None


class UserWithLink(UserOut):
    link: str | None = Field(description="Sets the user's password once, within three days.")


class NewUser(Spec):
    name: Term
    role: Term = Field(description="viewer, operator, editor or admin; none for somebody who works only in teams")
    password: str | None = Field(None, description="Left out, the reply has a link with which the user chooses one.")
    email: Term = ""


class UserChange(Spec):
    role: Term | None = Field(None, description="none, viewer, operator, editor or admin; nobody takes all access away")
    active: bool | None = None
    email: Term | None = None
    password: str | None = None


class TokenOut(Shape):
    id: int
    user: str
    team: TeamName
    name: str
    state: Literal["active", "expired", "revoked"]
    created_at: datetime
    expires_at: datetime | None


class NewToken(Spec):
    user: Term
    name: Term = ""
    expires_in: Term | float | None = Field(None, description="Seconds, or text such as 90d. Left out: never.")
    team: Term = Field("", description="The token then has the user's role in this team, and no other.")


class TokenValue(Shape):
    token: str


class Me(Reply):
    name: str
    role: str = read_from("role.label")
    teams: dict[str, str] = Field(description="The role in each team.")


@router.get("/me", auth=VIEWER, response=Me)
def show_me(request: Request) -> Any:
    """Whom the token acts as."""
    actor = request.auth
    teams = {team.name: actor.role_in(team.pk).label for team in teams_with_role(actor, Role.VIEWER)}
    return fill(Me, actor, teams=teams)


@router.get("/users", auth=ADMIN, response=Page[UserOut])
def list_users(request: Request, paging: Query[Paging]) -> Any:
    """Every user, by name. In a Django project, those who have a role."""
    return page_of(users.listed_users(), paging, User.USERNAME_FIELD, _user)


@router.post("/users", auth=ADMIN, response=UserWithLink)
def create_user(request: Request, body: NewUser) -> Any:
    """Create a user with a password, or invite one."""
    user = users.create_user(body.name, body.role, body.password, request.auth, request.now, body.email)
    return _user(user) | {"link": link_to(passwords.password_path(user)) if body.password is None else None}


@router.patch("/users/{name}", auth=ADMIN, response=UserOut)
def update_user(request: Request, name: Term, body: UserChange) -> Any:
    """Change a user's role, email address or password, or disable or enable them."""
    user = users.find_user(name)
    users.update_user(user, request.auth, request.now, **body.model_dump())
    return _user(user)


@router.post("/users/{name}/reset", auth=ADMIN, response=UserWithLink)
def reset_user_password(request: Request, name: Term) -> Any:
    """End a user's password and sessions, and get a link with which they choose a new one."""
    user = users.find_user(name)
    link = link_to(passwords.reset_password(user, request.auth, request.now))
    return _user(user) | {"link": link}


@router.get("/tokens", auth=VIEWER, response=Page[TokenOut])
def list_tokens(request: Request, wanted: Query[PagingByTeam]) -> Any:
    """One's own tokens, and those of the teams that one edits; everybody's for an administrator."""
    tokens = users.tokens_of(request.auth).filter(of_teams(chosen_teams(wanted.team, request.auth)))
    return page_of(tokens, wanted, show=lambda token: _token(token, request.now))


# Others make theirs in the browser. If a token could make its successor, neither expiry nor revoking would end it.
@router.post("/tokens", auth=ADMIN, response=TokenValue)
def create_token(request: Request, body: NewToken) -> Any:
    """Make a token that acts as a user. It is shown only in this reply."""
    user, team = users.find_user(body.user), owning_team(body.team)
    return {"token": users.create_token(user, request.auth, request.now, body.name, body.expires_in, team)}


@router.delete("/tokens/{token_id}", auth=VIEWER, response=TokenOut)
def revoke_token(request: Request, token_id: Id) -> Any:
    """Revoke any token that one can list."""
    return _token(users.revoke_token(token_id, request.auth, request.now), request.now)


def _user(user: User) -> dict[str, Any]:
    return {
        "name": str(user.get_username()),
        "role": given_role(user).label,
        "email": users.email_of(user),
        "state": users.account_state(user),
        "last_sign_in_at": user.last_login,
    }


def _token(token: Token, now: datetime) -> dict[str, Any]:
    return fill(TokenOut, token, user=str(token.user.get_username()), state=token.state(now))
