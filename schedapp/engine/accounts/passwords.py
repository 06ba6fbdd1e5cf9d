"""Passwords, and the links with which users choose one."""

from datetime import datetime

from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import PermissionDenied, ValidationError

from schedapp import page_paths
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role, User, require_own_accounts
from schedapp.engine.transactions import write_transaction
from schedapp.models.enums import Door
from schedapp.spec.base import storable
from schedapp.spec.problems import InvalidInput

_LONGEST_PASSWORD = 1000


class _LinkTokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """Leave out the email address. Links are handed over and not mailed, so changing it must not end them."""
        return super()._make_hash_value(User(pk=user.pk, password=user.password, last_login=user.last_login), timestamp)


link_tokens = _LinkTokens()


def set_password(user: User, password: str) -> None:
    """Set it on the object without saving. Hashing is slow on purpose, so call this before `write_transaction`."""
    require_own_accounts()
    if len(password) > _LONGEST_PASSWORD or "\n" in password or "\r" in password:
        raise InvalidInput(f"use one line of at most {_LONGEST_PASSWORD:,} characters", "password")
    try:
        validate_password(storable(password), user)
    except (ValidationError, ValueError) as error:
        raise InvalidInput(" ".join(getattr(error, "messages", [str(error)])), "password") from None
    user.set_password(password)


def change_password(user: User, password: str, actor: Actor, now: datetime) -> None:
    """End the user's sessions and links. A page that lets users change their own asks for the old one first."""
    actor.require(Role.NONE if actor.user_id == user.pk else Role.ADMIN)
    set_password(user, password)
    with write_transaction():
        save_password(user, actor, now)


def save_password(user: User, actor: Actor, now: datetime) -> None:
    """Save the password that `set_password` gave this object. Call inside `write_transaction`."""
    from axes.utils import reset as forget_failed_sign_ins  # A project need not list that app.

    user.save(update_fields=["password"])
    forget_failed_sign_ins(username=user.username)
    audit.record(actor, now, "user.password_changed", user)


def reset_password(user: User, actor: Actor, now: datetime) -> str:
    """End the old password, the user's sessions and any earlier link. Return the new link's path."""
    actor.require(Role.ADMIN)
    require_own_accounts()
    with write_transaction():
        user.refresh_from_db()
        if not user.is_active:
            raise InvalidInput(f"{user} is disabled; enable them first.")
        user.set_unusable_password()
        user.save(update_fields=["password"])
        audit.record(actor, now, "user.password_reset", user)
    return password_path(user)


def password_path(user: User) -> str:
    """Return the path of a link that sets the user's password once, within three days."""
    return f"{page_paths.PASSWORD}?token={user.pk}.{link_tokens.make_token(user)}"


def user_for_link(token: str) -> User | None:
    key, _, signature = token.partition(".")
    user = User.objects.filter(pk=int(key), is_active=True).first() if key.isdecimal() and len(key) < 10 else None
    return user if link_tokens.check_token(user, signature) else None


def use_link(token: str, password: str, now: datetime) -> User:
    user = _linked_user(token)
    set_password(user, password)
    with write_transaction():
        _linked_user(token)  # It may have been used meanwhile.
        save_password(user, Actor.of(user, Door.PAGE), now)
    return user


def _linked_user(token: str) -> User:
    if not (user := user_for_link(token)):
        raise PermissionDenied("This link has been used.")
    return user


def note_sign_in(user: User, method: str, address: str | None, now: datetime) -> None:
    with write_transaction():
        audit.record(Actor.of(user, Door.PAGE), now, "user.signed_in", user, after={"with": method, "from": address})
