"""Who may do what. Every interface makes an `Actor`, and every check is `Actor.require`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied

from schedapp.conf import app_options
from schedapp.models import Membership, Team
from schedapp.models.enums import Door
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from django.contrib.auth.models import User as User
else:
    # In a project, count on no more than `AbstractBaseUser` has.
    User = get_user_model()


class Role(IntEnum):
    """Each may do all that those before it may."""

    NOBODY = 0
    NONE = 1  # Sign in, and see every job's name, schedule and state. Anything more comes from teams.
    VIEWER = 2  # Read and preview.
    OPERATOR = 3  # Run, pause, cancel, clear and backfill.
    EDITOR = 4  # Change definitions.
    ADMIN = 5  # Users, secrets and settings.

    @property
    def label(self) -> str:
        return self.name.lower()


ROLES = {role.label: role for role in Role if role > Role.NONE}
GRANTS = {Role.NONE.label: Role.NONE} | ROLES  # What a `Grant` may hold.


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    door: Door
    # What a user owns is found by this key, since a project's names can change hands or be shared.
    user_id: Any = None
    teams: Mapping[int, Role] = field(default_factory=dict, hash=False)  # Its role in each that it belongs to, by id.

    @classmethod
    def of(cls, user: User | AnonymousUser, door: Door) -> "Actor":
        role = role_of(user)
        held = Membership.objects.filter(user=user.pk).values_list("team", "role")
        roles = {team_id: ROLES[label] for team_id, label in held} if Role.NOBODY < role < Role.ADMIN else {}
        return cls(str(user.get_username()), role, door, user.pk, roles)

    def role_in(self, team_id: int | None) -> Role:
        """Return its role over what belongs to this team, or to none. Only administrators need not be members."""
        if team_id is None or self.is_admin:
            return self.role
        return self.teams.get(team_id, min(self.role, Role.NONE))

    def require(self, role: Role, team_id: int | None = None) -> None:
        if self.role_in(team_id) < role:
            team = Team.objects.filter(pk=team_id).first() if role < Role.ADMIN else None
            where = f" in the team {team}" if team else ""
            raise PermissionDenied(f"This needs the {role.label} role{where}. Ask an administrator for it.")

    def require_anywhere(self, role: Role) -> None:
        """The check of a route, before it is known whose thing is asked for. Everybody signed in may read something."""
        if all(held < role for held in self.teams.values()):
            self.require(Role.NONE if role == Role.VIEWER and self.role else role)

    @property
    def can_operate(self) -> bool:
        return self.role >= Role.OPERATOR

    @property
    def can_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def is_admin(self) -> bool:
        return self.role >= Role.ADMIN


SYSTEM = Actor("schedapp", Role.ADMIN, Door.SYSTEM)


def role_of(user: User | AnonymousUser) -> Role:
    return given_role(user) if isinstance(user, User) and user.is_active else Role.NOBODY


def given_role(user: User) -> Role:
    """Return the role that the user has while enabled."""
    if is_superuser(user):
        return Role.ADMIN
    return GRANTS.get(user.schedapp_grant.role, Role.NOBODY) if hasattr(user, "schedapp_grant") else Role.NOBODY


def is_superuser(user: User) -> bool:
    return bool(getattr(user, "is_superuser", False))


def require_own_accounts() -> None:
    if not app_options().standalone:
        raise InvalidInput(
            "Accounts and passwords belong to the project. To give one of its users a role, use the Users page or: "
            "manage.py schedapp users update NAME --role ROLE"
        )
