"""Users, their roles and their API tokens."""

import secrets
from datetime import datetime, timedelta
from typing import Any, Literal

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from schedapp.conf import app_options
from schedapp.engine import audit
from schedapp.engine.access import GRANTS, Actor, Role, User, given_role, is_superuser, require_own_accounts, role_of
from schedapp.engine.accounts.passwords import save_password, set_password
from schedapp.engine.transactions import write_transaction
from schedapp.models import Grant, Setting, Team, Token
from schedapp.models.account import credential_digest
from schedapp.models.compiled import compiled
from schedapp.models.enums import Door
from schedapp.spec.base import Name, PositiveDuration, Spec
from schedapp.spec.problems import InvalidInput, NotFound, did_you_mean

SETUP_NONCE = "setup_nonce"


class _TokenRequest(Spec):
    name: Name | None = None
    expires_in: PositiveDuration | None = None


def administrators() -> QuerySet[User]:
    return User.objects.filter(Q(is_superuser=True) | Q(schedapp_grant__role=Role.ADMIN.label), is_active=True)


def listed_users() -> QuerySet[User]:
    """Of a project's users, who may be all its customers, return only those who have a role."""
    users = User._default_manager.select_related("schedapp_grant").prefetch_related("schedapp_identities")
    if app_options().standalone:
        return users
    has_role = Q(schedapp_grant__role__in=GRANTS)
    if any(field.name == "is_superuser" for field in User._meta.fields):
        has_role |= Q(is_superuser=True)
    return users.filter(has_role)


def _named(name: str, lookup: str = "exact") -> QuerySet[User]:
    try:
        return User._default_manager.filter(**{f"{User.USERNAME_FIELD}__{lookup}": name})
    except (ValueError, ValidationError):  # The project's users go by numbers, for example.
        return User._default_manager.none()


def email_of(user: User) -> str:
    return str(getattr(user, user.get_email_field_name(), None) or "")


def find_user(name: str) -> User:
    """Letter case is ignored, unless it tells two of a project's users apart."""
    if not name.isprintable() or not (found := _named(name.strip())[:2] or _named(name.strip(), "iexact")[:2]):
        raise NotFound(f"there is no user {name!r}")
    if len(found) > 1:
        raise NotFound(f"more than one user is called {name!r}")
    return found[0]


def account_state(user: User) -> Literal["active", "disabled", "invited"]:
    """A password reset makes a user `invited` until its link is used."""
    if not user.is_active:
        return "disabled"
    can_sign_in = not app_options().standalone or user.has_usable_password() or user.schedapp_identities.all()
    return "active" if can_sign_in else "invited"


def create_user(name: str, role: str, password: str | None, actor: Actor, now: datetime, email: str = "") -> User:
    """Without a password the user is invited, and comes in by `password_path` or through OpenID Connect."""
    actor.require(Role.ADMIN)
    role = role_named(role, [*GRANTS])
    return add_user(new_user(name, password, now, email), role, actor, now)


def new_user(name: str, password: str | None, now: datetime, email: str = "") -> User:
    """Return an unsaved user. This hashes the password, so call it before `write_transaction`."""
    require_own_accounts()
    user = User(username=User.normalize_username(name.strip()), email=email.strip(), is_staff=True, date_joined=now)
    if password is None:
        user.set_unusable_password()
    else:
        set_password(user, password)
    return user


def add_user(user: User, role: str, actor: Actor, now: datetime) -> User:
    actor.require(Role.ADMIN)
    with write_transaction():
        _check_names(user)
        user.save()
        _give_role(user, role)
        action = "user.created" if user.has_usable_password() else "user.invited"
        audit.record(actor, now, action, user, after=_state(user))
    return user


def update_user(
    user: User,
    actor: Actor,
    now: datetime,
    *,
    role: str | None = None,
    active: bool | None = None,
    email: str | None = None,
    password: str | None = None,
) -> None:
    """What is left out stays as it is. It applies to the user's very next request, by page or by token."""
    actor.require(Role.ADMIN)
    if active is not None or email is not None:
        require_own_accounts()
    if password is not None:
        set_password(user, password)
    hashed = user.password
    with write_transaction():
        user.refresh_from_db()
        before, was_admin = _state(user), role_of(user) == Role.ADMIN
        if email is not None:
            user.email = email.strip()
            _check_names(user)
            user.save(update_fields=["email"])
        if active is not None:
            user.is_active = active
            user.save(update_fields=["is_active"])
        if role is not None:
            _give_role(user, role_named(role, [*GRANTS, Role.NOBODY.label]))
        if password is not None:
            user.password = hashed
            save_password(user, actor, now)
        # One who has only been invited may never turn up.
        can_sign_in = ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX) | Q(schedapp_identities__isnull=False)
        has_stepped_down = app_options().standalone and was_admin and role_of(user) != Role.ADMIN
        if has_stepped_down and not administrators().filter(can_sign_in).exists():
            raise InvalidInput(f"{user} is the last administrator who can sign in; make another one first.")
        if (after := _state(user)) != before:
            action = "updated"
            if after["active"] != before["active"]:
                action = "enabled" if active else "disabled"
            audit.record(actor, now, f"user.{action}", user, before, after)


def create_token(
    user: User,
    actor: Actor,
    now: datetime,
    name: str = "",
    expires_in: str | float | None = None,
    team: Team | None = None,
) -> str:
    """Return the token, which cannot be shown again."""
    actor.require(Role.NONE if actor.user_id == user.pk else Role.ADMIN)
    if team and Actor.of(user, actor.door).role_in(team.pk) < Role.VIEWER:
        raise InvalidInput(f"{user} is not in {team}", "team")
    request = _TokenRequest.parse(
        {"name": name.strip() or None, "expires_in": None if expires_in == "" else expires_in}
    )
    if not user.is_active:
        raise InvalidInput(f"{user} is disabled; enable them first.")
    token = f"sched_{secrets.token_urlsafe(32)}"
    expires_at = now + timedelta(seconds=request.expires_in) if request.expires_in else None
    with write_transaction():
        row = Token.objects.create(
            user=user,
            team_id=team.pk if team else None,
            name=request.name or "",
            digest=credential_digest(token),
            created_at=now,
            expires_at=expires_at,
        )
        after = {"id": row.pk, "name": row.name, "expires_at": expires_at and expires_at.isoformat()}
        _record_token(row, actor, now, "token.created", after=after)
    return token


def tokens_of(actor: Actor) -> QuerySet[Token]:
    """Return the actor's own tokens and those of the teams that they edit, or everybody's for an administrator."""
    tokens = Token.objects.select_related("user").prefetch_related("team")  # Teams may be in another database.
    return tokens if actor.is_admin else tokens.filter(Q(user__in=[actor.user_id]) | Q(team__in=actor.managed_teams))


def revoke_token(token_id: int, actor: Actor, now: datetime) -> Token:
    actor.require(Role.NONE)
    with write_transaction():
        if not (token := tokens_of(actor).filter(pk=token_id).first()):
            raise NotFound(f"there is no token {token_id}")
        if token.revoked_at is None:
            token.revoked_at = now
            token.save(update_fields=["revoked_at"])
            _record_token(token, actor, now, "token.revoked", before={"id": token.pk, "name": token.name})
    return token


def _record_token(token: Token, actor: Actor, now: datetime, action: str, **sides: Any) -> None:
    event = audit.event(actor, now, action, token.user, **sides)
    event.team_id = token.team_id
    event.save()


@compiled
def _valid_tokens(digest: str, now: datetime) -> QuerySet[Token]:
    valid = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), revoked_at=None)
    return valid.select_related("user__schedapp_grant").filter(digest=digest)


def actor_for_token(token: str, door: Door, now: datetime) -> Actor | None:
    """A team's token has its user's role in that team, up to editor, and nothing else of the user's."""
    found = next(iter(_valid_tokens(credential_digest(token), now)), None)
    if not (found and found.user.is_active):
        return None
    actor = Actor.of(found.user, door)
    if found.team_id is None:
        return actor
    role = min(actor.role_in(found.team_id), Role.EDITOR)
    return Actor(actor.name, Role.NONE, door, teams={found.team_id: role}) if role >= Role.VIEWER else None


def role_named(text: str, known: list[str]) -> str:
    if (role := text.strip().lower()) not in known:
        raise InvalidInput(f"use one of {', '.join(known)}{did_you_mean(role, known)}", "role")
    return role


def _give_role(user: User, role: str) -> None:
    is_admin = role == Role.ADMIN.label
    if app_options().standalone:
        user.is_superuser = is_admin
        user.save(update_fields=["is_superuser"])
    elif is_superuser(user) and not is_admin:
        raise InvalidInput(f"{user} is a superuser of the project, and so always an administrator", "role")
    Grant(user=user, role=role).save()
    if is_admin:
        Setting.objects.filter(key=SETUP_NONCE).delete()


def _check_names(user: User) -> None:
    if not user.username.strip("."):  # Dots alone would vanish from a URL's path.
        raise InvalidInput("give a name with a letter or a digit in it", "name")
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError as error:
        if "email" in error.message_dict:
            raise InvalidInput("write one email address, such as ops@example.com", "email") from None
        raise InvalidInput("use up to 150 letters, digits and @ . + - _", "name") from None
    others = User.objects.exclude(pk=user.pk)
    if others.filter(username__iexact=user.username).exists():
        raise InvalidInput(f"there is already a user {user.username!r}", "name")
    if user.email and others.filter(email__iexact=user.email).exists():
        raise InvalidInput("another user has this address", "email")


def _state(user: User) -> dict[str, Any]:
    email = email_of(user)
    return {"role": given_role(user).label, "active": user.is_active, **({"email": email} if email else {})}
