"""The one-time link that creates the first administrator, so that there is never a default password."""

import secrets
from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.utils.crypto import constant_time_compare, salted_hmac

from schedapp import page_paths
from schedapp.engine.access import Actor, Role, User
from schedapp.engine.accounts.users import SETUP_NONCE, add_user, administrators, new_user
from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting
from schedapp.models.enums import Door


def setup_path() -> str | None:
    """Return the link's path, or None once there is an administrator. Only the server's own console may show it."""
    if administrators().exists():
        return None
    nonce = Setting.objects.get_or_create(key=SETUP_NONCE, defaults={"value": secrets.token_hex(16)})[0].value
    return f"{page_paths.SETUP}?token={_token(nonce)}"


def is_setup_token(token: str) -> bool:
    nonce = Setting.read(SETUP_NONCE)
    return bool(nonce and constant_time_compare(token, _token(nonce)) and not administrators().exists())


def create_first_admin(token: str, name: str, password: str, now: datetime) -> User:
    _require_setup_token(token)
    user = new_user(name, password, now)
    with write_transaction():
        _require_setup_token(token)  # It may have been used meanwhile.
        return add_user(user, Role.ADMIN.label, Actor(name, Role.ADMIN, Door.PAGE), now)


def _require_setup_token(token: str) -> None:
    if not is_setup_token(token):
        raise PermissionDenied("This link has been used.")


def _token(nonce: str) -> str:
    # Signed, so that reading the database is not enough to make the link.
    return salted_hmac(SETUP_NONCE, nonce, algorithm="sha256").hexdigest()[:40]
