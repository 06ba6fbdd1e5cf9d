"""Users and their API tokens."""

import hashlib
import secrets
from datetime import datetime

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from schedapp.engine import audit
from schedapp.engine.access import ROLES, Actor, Role
from schedapp.engine.transactions import writing
from schedapp.models import Setting, Token
from schedapp.spec.problems import InvalidInput

SETUP_NONCE = "setup_nonce"


def administrators() -> QuerySet[User]:
    return User.objects.filter(Q(is_superuser=True) | Q(groups__name="admin"), is_active=True)


def create_user(name: str, role: str, password: str, actor: Actor, now: datetime) -> User:
    actor.require(Role.ADMIN)
    if role not in ROLES:
        raise InvalidInput(f"use one of {', '.join(ROLES)}", "role")
    user = User(username=name, is_staff=True, is_superuser=role == "admin", date_joined=now)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InvalidInput(" ".join(error.messages), "password") from None
    user.set_password(password)
    with writing():
        try:
            user.full_clean()
        except ValidationError as error:
            raise InvalidInput(" ".join(error.messages), "name") from None
        user.save()
        user.groups.add(Group.objects.get_or_create(name=role)[0])
        if role == "admin":
            Setting.objects.filter(key=SETUP_NONCE).delete()
        audit.record(actor, now, "user.created", name, after={"role": role})
    return user


def create_token(user: User, actor: Actor, now: datetime, name: str = "", expires_at: datetime | None = None) -> str:
    """Returns the token, which cannot be shown again."""
    actor.require(Role.VIEWER if actor.name == user.username else Role.ADMIN)
    token = f"sched_{secrets.token_urlsafe(32)}"
    with writing():
        Token.objects.create(user=user, name=name, digest=_digest(token), created_at=now, expires_at=expires_at)
        audit.record(actor, now, "token.created", user.username, after={"name": name})
    return token


def user_for_token(token: str, now: datetime) -> User | None:
    valid = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), revoked_at=None, user__is_active=True)
    found = valid.select_related("user").filter(digest=_digest(token)).first()
    return found.user if found else None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
