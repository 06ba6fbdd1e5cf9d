"""Decides which user, if any, somebody is once an OpenID Connect provider has vouched for them."""

from collections.abc import Collection
from datetime import datetime

from django.core.exceptions import PermissionDenied

from schedapp.engine import audit
from schedapp.engine.access import ROLES, SYSTEM, User
from schedapp.engine.accounts.teams import follow_groups, roles_of_groups
from schedapp.engine.accounts.users import create_user
from schedapp.engine.transactions import write_transaction
from schedapp.models import Identity
from schedapp.spec.problems import InvalidInput

_NO_ACCESS = "This account has no access here. Ask an administrator to invite its email address."


def user_for_identity(
    issuer: str, subject: str, verified_email: str, groups: Collection[str], default_role: str, now: datetime
) -> User:
    """The email address counts only the first time, so one that passes to somebody else carries no access with it."""
    with write_transaction():
        user = User.objects.filter(schedapp_identities__issuer=issuer, schedapp_identities__subject=subject).first()
        if user is None:
            user = _invited_or_new_user(issuer, verified_email, groups, default_role, now)
            Identity.objects.create(user=user, issuer=issuer, subject=subject)
            audit.record(SYSTEM, now, "user.linked", user, after={"issuer": issuer, "subject": subject})
        if not user.is_active:
            raise PermissionDenied(_NO_ACCESS)
        follow_groups(user, groups, now)
    return user


def _invited_or_new_user(issuer: str, email: str, groups: Collection[str], default_role: str, now: datetime) -> User:
    if not email:
        raise PermissionDenied("The provider did not confirm an email address for this account, so it has no access.")
    if invited := User.objects.filter(email__iexact=email).exclude(schedapp_identities__issuer=issuer).first():
        return invited
    if default_role not in ROLES and not roles_of_groups(groups):  # A team's group is as good as an invitation.
        raise PermissionDenied(_NO_ACCESS)
    try:
        return create_user(email, default_role, None, SYSTEM, now, email)
    except InvalidInput:
        raise PermissionDenied(_NO_ACCESS) from None
