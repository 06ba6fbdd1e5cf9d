"""Loads Django on the local database, for commands that work on it directly."""

import getpass
import os
from functools import cache
from typing import TYPE_CHECKING

from schedapp.cli.failure import Failure

if TYPE_CHECKING:
    from schedapp.engine.access import Actor


def load_django() -> None:
    import django
    from django.apps import apps
    from django.core.exceptions import ImproperlyConfigured

    if apps.ready:
        return
    # Not a default: the user's shell may well name another project's settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "schedapp.settings"
    try:
        django.setup()
    except (OSError, ImproperlyConfigured) as error:
        raise Failure(f"Cannot start: {error}") from None


@cache
def open_installation() -> None:
    """Makes the home and the database if there are none."""
    load_django()
    from django.db import DatabaseError

    from schedapp.engine.database import CannotOpen, prepare_database

    try:
        prepare_database()
    except (CannotOpen, DatabaseError) as error:
        raise Failure(f"Cannot open the database: {error}") from None


def local_actor() -> "Actor":
    """Whoever can open the database can do anything, so this is an administrator under the OS user's name."""
    from schedapp.engine.access import Actor, Role

    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(name, Role.ADMIN, "cli")
