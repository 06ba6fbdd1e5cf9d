"""Secrets, encrypted at rest with the installation's key."""

import base64
import hashlib
import shlex
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from django.conf import settings

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.secrets.keys import WrongKey, current_key, record_first_key
from schedapp.engine.team_names import refuse_name_in_use, refuse_other_owner
from schedapp.engine.transactions import write_transaction
from schedapp.models import Secret, Team
from schedapp.models.lookup import find_named
from schedapp.models.references import jobs_by_secret
from schedapp.models.scope import of_teams
from schedapp.spec.base import Name, Spec, Text
from schedapp.spec.problems import Conflict, InvalidInput, NeedsConfirmation

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

MAX_SECRET_BYTES = 65_536


class _Request(Spec):
    name: Name
    value: Text


def cipher(key: str) -> "Fernet":
    from cryptography.fernet import Fernet  # Megabytes that a process with no secrets need not spend.

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"schedapp secrets {key}".encode()).digest()))


def encrypt(text: str) -> str:
    return encryptor()(text)


def encryptor() -> Callable[[str], str]:
    """Use it inside one `write_transaction`, so that the key cannot be rotated before the results are stored."""
    record_first_key()  # A project's pages may be used before any command has run.
    try:
        key = cipher(current_key())
    except WrongKey as error:
        raise Conflict(str(error)) from None
    return lambda text: key.encrypt(text.encode()).decode()


def decrypt(encrypted: str) -> str:
    from cryptography.fernet import InvalidToken, MultiFernet

    try:
        # Both, since the value may have been read just before a rotation.
        return MultiFernet([cipher(current_key()), cipher(settings.SECRET_KEY)]).decrypt(encrypted).decode()
    except InvalidToken:
        raise WrongKey("A stored secret cannot be decrypted with this key; set it again.") from None


def set_secret(name: str, value: str, actor: Actor, now: datetime, team: Team | None = None) -> Secret:
    actor.require_manager(team.pk if team else None)
    request = _Request.parse({"name": name, "value": value})
    if not request.value.strip():
        raise InvalidInput("this is empty; give the secret's value", "value")
    if len(request.value.encode()) > MAX_SECRET_BYTES:
        raise InvalidInput("this is over the limit of 64 kB", "value")
    with write_transaction():
        if stored := Secret.objects.filter(name=request.name).first():
            refuse_other_owner(stored, team)
        elif team:
            refuse_name_in_use(jobs_by_secret().get(request.name, []), team, actor)
        values = {"team": team, "encrypted": encrypt(request.value), "updated_at": now, "updated_by": actor.name}
        secret, created = Secret.objects.update_or_create(name=request.name, defaults=values)
        audit.record(actor, now, "secret.created" if created else "secret.updated", secret)
    return secret


def delete_secret(name: str, actor: Actor, now: datetime, *, confirmed: bool = False) -> None:
    actor.require_manager_anywhere()
    with write_transaction():
        secret = find_named(Secret.objects.filter(of_teams(actor.managed_teams)), name)
        if not confirmed and (jobs := jobs_by_secret().get(secret.name)):
            raise NeedsConfirmation(f"Jobs will fail without {name}: {', '.join(jobs[:10])}.")
        audit.record(actor, now, "secret.deleted", secret)
        secret.delete()


def reveal(names: Iterable[str], team_id: int | None = None) -> dict[str, str]:
    """Return the values, for a job of this team or of none. A `LookupError` says what is wrong."""
    names = list(names)
    stored = dict(Secret.objects.filter(name__in=names, team=team_id).values_list("name", "encrypted"))
    if missing := next((name for name in names if name not in stored), None):
        if Secret.objects.filter(name=missing).exists():
            raise LookupError(f"The secret {missing} and this job are not of the same team, so it cannot use it.")
        raise LookupError(f"The secret {missing} is not set; set it with: schedapp secrets set {shlex.quote(missing)}")
    return {name: decrypt(encrypted) for name, encrypted in stored.items()}
