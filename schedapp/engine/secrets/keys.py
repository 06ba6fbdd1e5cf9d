"""The key that secrets are encrypted with. The database holds only a check of it, which says which key is current."""

import os
from pathlib import Path

from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.encoding import force_str

from schedapp.conf import app_options
from schedapp.engine.transactions import write_transaction
from schedapp.home import read_key
from schedapp.models import Setting

KEY_CHECK = "key_check"


class WrongKey(LookupError):
    pass


def key_check(key: str) -> str:
    return salted_hmac(KEY_CHECK, "", key, algorithm="sha256").hexdigest()


def key_file() -> Path:
    return app_options().home / "secret.key"


def next_key_file() -> Path:
    """This file holds the new key from before a rotation commits until it takes the old one's place."""
    return key_file().with_suffix(".key.next")


def key_is_in_environment() -> bool:
    return bool(os.environ.get("SCHEDAPP_SECRET_KEY"))


def current_key() -> str:
    """Return the key that this process started with or, around a rotation, the other one that is at hand."""
    check = Setting.read(KEY_CHECK)
    started_with = force_str(settings.SECRET_KEY)
    if check in (None, key_check(started_with)):
        return started_with
    if not app_options().standalone:
        for key in map(force_str, settings.SECRET_KEY_FALLBACKS):
            if key_check(key) == check:
                return key
        raise WrongKey("SECRET_KEY has changed. Put the old key in SECRET_KEY_FALLBACKS, and restart schedapp.")
    # In this order, since a rotation may be renaming the one to the other.
    for path in () if key_is_in_environment() else (next_key_file(), key_file()):
        if key_check(key := read_key(path)) == check:
            return key
    raise WrongKey("The secret key has been rotated. Give this process the new key and restart it.")


def record_first_key() -> None:
    if Setting.read(KEY_CHECK) is None:
        Setting.objects.get_or_create(key=KEY_CHECK, defaults={"value": key_check(settings.SECRET_KEY)})


def open_with_key() -> bool:
    """Return whether the database's key is at hand, and complete a rotation that was interrupted."""
    record_first_key()
    try:
        key = current_key()
    except WrongKey:
        return False
    if key != settings.SECRET_KEY:
        install_key(key)
    return True


def install_key(key: str) -> None:
    with write_transaction():
        if read_key(next_key_file()) == key:
            next_key_file().replace(key_file())
    settings.SECRET_KEY = key
