"""Teams, who has which role in them, and which of them a list is narrowed to."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from schedapp.engine import audit
from schedapp.engine.access import ROLES, SYSTEM, Actor, Role, User, given_role
from schedapp.engine.accounts.users import find_user, role_named, update_user
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Membership, Team, Token
from schedapp.models.enums import ProcessRole
from schedapp.models.lookup import find_team
from schedapp.models.scope import TeamIds
from schedapp.spec.base import ListedName, Spec
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation, NotFound

MINE = "mine"  # In a filter, it stands for the reader's own teams.
TEAM_ROLES = [role.label for role in (Role.VIEWER, Role.OPERATOR, Role.EDITOR)]
SHARED_WORKERS_RISK = (
    "The team's editors could then run any code as a shared worker's account, and so read and change whatever that "
    "account can. Under schedapp up, that is the whole database and the key: every team's secrets and logs, and who is "
    "an administrator. Other jobs on those workers could read this team's secrets and logs in the same way."
)
_LONGEST_GROUP = 500


class _NewTeam(Spec):
    name: ListedName


def create_team(
    name: str, actor: Actor, now: datetime, *, uses_shared_workers: bool = False, confirmed: bool = False
) -> Team:
    actor.require(Role.ADMIN)
    name = _NewTeam.parse({"name": name.strip()}).name
    if name.lower() == MINE:
        raise InvalidInput(f"filters use {MINE!r} for one's own teams; choose another name", "name")
    with write_transaction():
        if namesake := Team.objects.filter(name__iexact=name).first():
            raise Conflict(f"there is already a team {namesake.name!r}", "name")
        team = Team.objects.create(name=name)
        audit.record(actor, now, "team.created", team)
        update_team(team, actor, now, uses_shared_workers=uses_shared_workers, confirmed=confirmed)
    return team


def update_team(team: Team, actor: Actor, now: datetime, *, uses_shared_workers: bool, confirmed: bool = False) -> None:
    """It applies to work that is already queued. Work that is running carries on."""
    actor.require(Role.ADMIN)
    with write_transaction():
        _read_again(team)
        if team.uses_shared_workers == uses_shared_workers:
            return
        if uses_shared_workers and not confirmed:
            raise NeedsConfirmation(f"This lets {team} use the shared workers. {SHARED_WORKERS_RISK}")
        team.uses_shared_workers = uses_shared_workers
        team.save(update_fields=["uses_shared_workers"])
        before, after = ({"uses_shared_workers": value} for value in (not uses_shared_workers, uses_shared_workers))
        audit.record(actor, now, "team.updated", team, before, after)
        wake(ProcessRole.WORKER)


def delete_team(team: Team, actor: Actor, now: datetime) -> None:
    """Its row stays, without members, so that the history of its deleted jobs stays private."""
    actor.require(Role.ADMIN)
    with write_transaction():
        _read_again(team)
        owned: dict[str, QuerySet[Any]] = {
            "jobs": team.jobs.filter(deleted_at=None),
            "secrets": team.secrets.all(),
            "channels": team.channels.all(),
            "workers": team.workers.filter(revoked_at=None),
        }
        names = {kind: rows.order_by("name").values_list("name", flat=True)[:5] for kind, rows in owned.items()}
        if left := [f"{kind} ({', '.join(some)})" for kind, some in names.items() if some]:
            raise Conflict(f"{team} still owns {' and '.join(left)}. Remove them first.")
        members = {str(each.user.get_username()): each.role for each in members_of(team)}
        audit.record(actor, now, "team.deleted", team, {"members": members, "groups": team.groups})
        Membership.objects.filter(team=team.pk).delete()
        Token.objects.filter(team=team.pk, revoked_at=None).update(revoked_at=now)
        # No name can hold a bracket, so this one is out of every new team's way.
        name = f"{team} [deleted {team.pk}]"
        Team.objects.filter(pk=team.pk).update(name=name, deleted_at=now, groups={}, uses_shared_workers=False)


def members_of(team: Team) -> QuerySet[Membership]:
    return Membership.objects.filter(team=team.pk).select_related("user").order_by(f"user__{User.USERNAME_FIELD}")


def memberships_by_user() -> defaultdict[Any, list[Membership]]:
    found = defaultdict(list)
    for membership in Membership.objects.prefetch_related("team").order_by("team_id"):
        found[membership.user_id].append(membership)
    return found


def grant(team: Team, role: str, actor: Actor, now: datetime, *, user: str = "", group: str = "") -> None:
    """Give a role to a user, or to whoever signs in through the provider as one of a group."""
    _set_role(team, role_named(role, TEAM_ROLES), actor, now, user.strip(), group.strip())


def revoke(team: Team, actor: Actor, now: datetime, *, user: str = "", group: str = "") -> None:
    _set_role(team, None, actor, now, user.strip(), group.strip())


def follow_groups(user: User, groups: Collection[str], now: datetime) -> None:
    """Make the user's memberships those that the groups give. One that an administrator gave stays as it is."""
    roles = roles_of_groups(groups)
    held = {each.team_id: each for each in Membership.objects.filter(user=user)}
    for team in Team.objects.filter(pk__in=[*roles, *held]):
        if team.pk not in held or held[team.pk].from_provider:
            _set_membership(team, user, roles.get(team.pk), SYSTEM, now, from_provider=True)


def roles_of_groups(groups: Collection[str]) -> dict[int, str]:
    """Return, by team, the highest role that any of the groups has in it."""
    given = {team.pk: [team.groups[name] for name in team.groups if name in groups] for team in Team.objects.live()}
    return {key: max(roles, key=ROLES.__getitem__) for key, roles in given.items() if roles}


def teams_with_role(actor: Actor, role: Role) -> QuerySet[Team]:
    teams = Team.objects.live().order_by("name")
    return teams if actor.is_admin else teams.filter(pk__in=[key for key, held in actor.teams.items() if held >= role])


def own_team_ids(actor: Actor) -> tuple[int, ...]:
    """An administrator needs no membership, so an `Actor` does not list theirs."""
    if actor.is_admin:
        return tuple(Membership.objects.filter(user=actor.user_id).order_by("team_id").values_list("team", flat=True))
    return tuple(sorted(actor.teams))


def chosen_teams(choice: str | None, actor: Actor) -> TeamIds:
    """Read a list's `team` filter: a name, `mine`, or nothing."""
    if not (choice := (choice or "").strip()):
        return None
    return own_team_ids(actor) if choice.lower() == MINE else (find_team(choice).pk,)


def owning_team(name: str | None) -> Team | None:
    """Read the `team` of a secret, a channel or a token."""
    try:
        return find_team(name.strip()) if name and name.strip() else None
    except NotFound as error:
        raise InvalidInput(str(error), "team") from None


def _set_role(team: Team, role: str | None, actor: Actor, now: datetime, user: str, group: str) -> None:
    actor.require(Role.ADMIN)
    if bool(user) == bool(group):
        raise InvalidInput("name either a user or a group")
    with write_transaction():
        _read_again(team)
        if group:
            _set_group(team, group, role, actor, now)
            return
        try:
            member = find_user(user)
        except NotFound as error:
            raise InvalidInput(str(error), "user") from None
        if role and not given_role(member):  # Such as a project's user, who has had nothing to do with schedapp.
            update_user(member, actor, now, role=Role.NONE.label)
        if not _set_membership(team, member, role, actor, now) and not role:
            raise InvalidInput(f"{member} is not in {team}", "user")


def _set_membership(
    team: Team, user: User, role: str | None, actor: Actor, now: datetime, *, from_provider: bool = False
) -> bool:
    """Return whether anything changed. Without a role, the user leaves and their tokens for the team end."""
    rows = Membership.objects.filter(team=team.pk, user=user)
    before = rows.values("role", "from_provider").first()
    after = {"role": role, "from_provider": from_provider} if role else None
    if before == after:
        return False
    if after:
        Membership.objects.update_or_create(team_id=team.pk, user=user, defaults=after)
    else:
        rows.delete()
        Token.objects.filter(team=team.pk, user=user, revoked_at=None).update(revoked_at=now)
    name, old = str(user.get_username()), before and before["role"]
    audit.record(
        actor, now, "team.granted" if role else "team.revoked", team, old and {name: old}, role and {name: role}
    )
    return True


def _set_group(team: Team, group: str, role: str | None, actor: Actor, now: datetime) -> None:
    if len(group) > _LONGEST_GROUP or not group.isprintable():
        raise InvalidInput(f"use one line of at most {_LONGEST_GROUP} characters", "group")
    before = dict(team.groups)
    if role:
        team.groups[group] = role
    elif not team.groups.pop(group, None):
        raise InvalidInput(f"{team} has no group {group!r}", "group")
    if team.groups == before:
        return
    team.save(update_fields=["groups"])
    audit.record(
        actor, now, "team.granted" if role else "team.revoked", team, {"groups": before}, {"groups": team.groups}
    )
    # Who is in which group is known only at a sign-in. So whoever may have had too much from this one must sign in.
    if group in before and ROLES[before[group]] > ROLES.get(role or "", Role.NONE):
        for each in members_of(team).filter(from_provider=True, role=before[group]):
            _set_membership(team, each.user, None, actor, now)


def _read_again(team: Team) -> None:
    team.refresh_from_db()
    if team.deleted_at:
        raise Conflict("This team has just been deleted.")
