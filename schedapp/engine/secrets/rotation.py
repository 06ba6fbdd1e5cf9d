"""Changes the installation's key. Wherever it is interrupted, the key that the database needs is on disk."""

import os
import secrets
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.encoding import force_str

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM, Actor, Role
from schedapp.engine.secrets import keys
from schedapp.engine.secrets.store import cipher
from schedapp.engine.transactions import write_transaction
from schedapp.models import Attempt, Channel, ItemBatch, PingAddress, Secret, Setting, Webhook
from schedapp.spec.problems import InvalidInput

SHORTEST_KEY = 50


def rotate_key(actor: Actor, now: datetime, new_key: str | None = None) -> Path | None:
    """Return where the old key is kept, which earlier backups still need, or None if it was never in a file."""
    actor.require(Role.ADMIN)
    if new_key is None and keys.key_is_in_environment():
        raise InvalidInput(
            "The key comes from SCHEDAPP_SECRET_KEY, so choose the new one and pass it with --key-stdin."
        )
    new_key = secrets.token_urlsafe(48) if new_key is None else new_key.strip()
    if len(new_key) < SHORTEST_KEY or not (new_key.isascii() and new_key.isprintable()):
        raise InvalidInput(f"use one line of at least {SHORTEST_KEY} random ASCII characters", "key")
    kept = None
    with write_transaction():
        old_key = keys.current_key()
        if new_key == old_key:
            raise InvalidInput("this is the current key; choose another", "key")
        if not keys.key_is_in_environment():
            keys.install_key(old_key)  # It may still lie in the file that is about to be overwritten.
            kept = keys.key_file().with_suffix(f".key.until-{now:%Y%m%d-%H%M%S-%f}")
            _write_durably(kept, old_key)
            _write_durably(keys.next_key_file(), new_key)
        _change_key(old_key, new_key, actor, now)
    keys.install_key(new_key)
    return kept


def follow_projects_key(now: datetime) -> bool:
    """Move everything to the project's present SECRET_KEY. Return False if that takes a key which is not at hand."""
    new_key = force_str(settings.SECRET_KEY)
    if Setting.read(keys.KEY_CHECK) == keys.key_check(new_key):
        return True
    with write_transaction():
        try:
            if (old_key := keys.current_key()) != new_key:
                _change_key(old_key, new_key, SYSTEM, now)
        except keys.WrongKey:
            if Secret.objects.exists() or Channel.objects.exists():
                return False
        Setting.write(keys.KEY_CHECK, keys.key_check(new_key))
    return True


def _change_key(old_key: str, new_key: str, actor: Actor, now: datetime) -> None:
    count = _encrypt_again(Secret.objects.all(), "encrypted", old_key, new_key)
    count += _encrypt_again(Channel.objects.all(), "encrypted", old_key, new_key)
    count += _encrypt_again(Webhook.objects.all(), "encrypted", old_key, new_key)
    count += _encrypt_again(PingAddress.objects.all(), "encrypted", old_key, new_key)
    _encrypt_again(Attempt.objects.all(), "sealed_output", old_key, new_key)
    _encrypt_again(ItemBatch.objects.all(), "sealed_items", old_key, new_key)
    _encrypt_again(Attempt.objects.filter(finished_at=None), "handle", old_key, new_key)
    Setting.write(keys.KEY_CHECK, keys.key_check(new_key))
    audit.record(actor, now, "key.rotated", "secret key", after={"encrypted_again": count})


def _encrypt_again(rows: QuerySet[Any], field: str, old_key: str, new_key: str) -> int:
    from cryptography.fernet import InvalidToken

    old, new = cipher(old_key), cipher(new_key)
    values = list(rows.exclude(**{field: None}).values_list("pk", field))
    for key, encrypted in values:
        with suppress(InvalidToken):  # Sealed with a project's earlier key, which was lost.
            rows.filter(pk=key).update(**{field: new.encrypt(old.decrypt(encrypted)).decode()})
    return len(values)


def _write_durably(path: Path, key: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(key + "\n")
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
