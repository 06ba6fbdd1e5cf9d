"""Who may do what. Every interface makes an `Actor`, and every check is `Actor.require`."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied

from schedapp.conf import app_options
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
    VIEWER = 1  # Read and preview.
    OPERATOR = 2  # Run, pause, cancel, clear and backfill.
    EDITOR = 3  # Change definitions.
    ADMIN = 4  # Users, secrets and settings.

    @property
    def label(self) -> str:
        return self.name.lower()


ROLES = {role.label: role for role in Role if role}


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    door: Door
    # What a user owns is found by this key, since a project's names can change hands or be shared.
    user_id: Any = None

    @classmethod
    def of(cls, user: User | AnonymousUser, door: Door) -> "Actor":
        return cls(str(user.get_username()), role_of(user), door, user.pk)

    def require(self, role: Role) -> None:
        if self.role < role:
            raise PermissionDenied(f"This needs the {role.label} role. Ask an administrator for it.")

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
    return ROLES.get(user.schedapp_grant.role, Role.NOBODY) if hasattr(user, "schedapp_grant") else Role.NOBODY


def is_superuser(user: User) -> bool:
    return bool(getattr(user, "is_superuser", False))


def require_own_accounts() -> None:
    if not app_options().standalone:
        raise InvalidInput(
            "Accounts and passwords belong to the project. To give one of its users a role, use the Users page or: "
            "manage.py schedapp users update NAME --role ROLE"
        )
