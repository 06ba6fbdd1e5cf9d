"""Who may do what. Every interface makes an `Actor`, and every check is `Actor.require`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from schedapp.conf import app_options
from schedapp.models import Attempt, Backfill, Event, Job, Membership, Run, Team, Trigger, sql
from schedapp.models.enums import Door
from schedapp.models.lookup import find_attempt
from schedapp.models.privacy.reader import Reader, read_as
from schedapp.models.privacy.tables import NO_TEAM
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from django.contrib.auth.models import User as User
else:
    # In a project, count on no more than `AbstractBaseUser` has.
    User = get_user_model()

Owned = Job | Trigger | Run | Attempt | Backfill | Event | str  # Each has its job's team. Text is a job's name.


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
    meets_teams: bool = True  # False if the installation is known to have none, which spares it every check of them.

    @classmethod
    def of(cls, user: User | AnonymousUser, door: Door) -> "Actor":
        role = role_of(user)
        meets_teams = role == Role.ADMIN or bool(sql.query("SELECT 1 FROM schedapp_team LIMIT 1"))
        teams = {}
        if meets_teams and Role.NOBODY < role < Role.ADMIN:
            held = Membership.objects.filter(user=user.pk).values_list("team", "role")
            teams = {key: ROLES[label] for key, label in held}
        return cls(str(user.get_username()), role, door, user.pk, teams, meets_teams)

    @property
    def is_held_to_teams(self) -> bool:
        """A project's code and the server's own folder are not: whoever writes those has the database anyway."""
        return self.meets_teams and not self.is_admin and self.door not in (Door.CODE, Door.FOLDER)

    def role_in(self, team_id: int | None) -> Role:
        """Return its role over what belongs to this team, or to none."""
        if team_id is None or not self.is_held_to_teams:
            return self.role
        return self.teams.get(team_id, min(self.role, Role.NONE))

    def role_over(self, thing: Owned) -> Role:
        return self.role_in(self._team_of(thing))

    def require(self, role: Role, team_id: int | None = None) -> None:
        if self.role_in(team_id) < role:
            team = Team.objects.filter(pk=team_id).first() if team_id and role < Role.ADMIN else None
            where = f" in the team {team}" if team else ""
            raise PermissionDenied(f"This needs the {role.label} role{where}. Ask an administrator for it.")

    def require_over(self, role: Role, thing: Owned) -> None:
        self.require(role, self._team_of(thing))

    def require_over_jobs(self, role: Role, jobs: QuerySet[Job]) -> None:
        for team_id in jobs.order_by().values_list("team", flat=True).distinct() if self.is_held_to_teams else ():
            self.require(role, team_id)

    def require_anywhere(self, role: Role) -> None:
        """The check of a route, before it is known whose thing is asked for. Everybody signed in may read something."""
        if self.highest_role < role:
            self.require(Role.NONE if role == Role.VIEWER and self.role else role)

    def _team_of(self, thing: Owned) -> int | None:
        if not self.is_held_to_teams:  # Or finding its job might take a query.
            return None
        match thing:
            case str():
                return self._teams_by_job.get(thing)
            case Job():
                return thing.team_id
            case Attempt():
                return thing.revision.team_id
            case Backfill():
                return thing.trigger.job.team_id
        return thing.job.team_id if thing.job else getattr(thing, "team_id", None)

    @cached_property
    def _teams_by_job(self) -> dict[str, int | None]:
        return dict(Job.objects.exclude(team=None).values_list("name", "team"))

    def jobs_with(self, role: Role, path: str = "") -> Q:
        """Return the filter for the jobs over which it has this role. `path` leads to a job, as `job__` does."""
        if not self.is_held_to_teams:
            return Q() if self.role >= role else Q(pk__in=[])
        own = Q(**{f"{path}team__in": [key for key, held in self.teams.items() if held >= role]})
        return own | Q(**{f"{path}team": None}) if self.role >= role else own

    def start_reading(self) -> None:
        """Withhold what it may not see from every query, for the rest of the request: see models/privacy/."""
        is_restricted = self.is_held_to_teams or self.role == Role.NONE
        read_as(Reader(frozenset([*self.teams, *[NO_TEAM] * (self.role >= Role.VIEWER)])) if is_restricted else None)

    @property
    def highest_role(self) -> Role:
        return max([self.role, *self.teams.values()])

    def manages(self, team_id: int | None) -> bool:
        """A team's editors look after its secrets, channels and workers. Those of no team are for administrators."""
        return self.role_in(team_id) >= (Role.EDITOR if team_id else Role.ADMIN)

    def require_manager(self, team_id: int | None) -> None:
        if team_id is None and self.managed_teams:
            raise PermissionDenied("Without a team, this needs the admin role. Name one of the teams that you edit.")
        self.require(Role.EDITOR if team_id else Role.ADMIN, team_id)

    def require_manager_anywhere(self) -> None:
        if not self.is_manager:
            raise PermissionDenied("This needs the admin role, or the editor role in a team. Ask an administrator.")

    @property
    def managed_teams(self) -> tuple[int, ...] | None:
        """None stands for all of them, and for what belongs to no team."""
        return None if self.is_admin else tuple(key for key in self.teams if self.manages(key))

    @property
    def is_manager(self) -> bool:
        return self.managed_teams != ()

    @property
    def can_operate(self) -> bool:
        """This and `can_edit` are about what belongs to no team. For one job, ask `operates` or `edits`."""
        return self.role >= Role.OPERATOR

    @property
    def can_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def can_operate_some(self) -> bool:
        return self.highest_role >= Role.OPERATOR

    @property
    def can_edit_some(self) -> bool:
        return self.highest_role >= Role.EDITOR

    def sees(self, thing: Owned) -> bool:
        return self.role_over(thing) >= Role.VIEWER

    def operates(self, thing: Owned) -> bool:
        return self.role_over(thing) >= Role.OPERATOR

    def edits(self, thing: Owned) -> bool:
        return self.role_over(thing) >= Role.EDITOR

    @property
    def is_admin(self) -> bool:
        return self.role >= Role.ADMIN


SYSTEM = Actor("schedapp", Role.ADMIN, Door.SYSTEM)


def attempt_for(actor: Actor, attempt_id: int) -> Attempt:
    """Find an attempt for its log or its output. An outsider would find those empty, and is told why instead."""
    attempt = find_attempt(attempt_id)
    actor.require_over(Role.VIEWER, attempt)
    return attempt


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
