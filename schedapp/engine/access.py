"""Who may do what. Every interface makes an `Actor`, and every check is `Actor.require`."""

from dataclasses import dataclass
from enum import IntEnum

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied

from schedapp.models.enums import Door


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

    @classmethod
    def of(cls, user: User | AnonymousUser, door: Door) -> "Actor":
        return cls(user.get_username(), role_of(user), door)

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
    if user.is_superuser:
        return Role.ADMIN
    return max((ROLES.get(group.name, Role.NOBODY) for group in user.groups.all()), default=Role.NOBODY)
