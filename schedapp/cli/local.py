"""Loads Django on the local database, for commands that work on it directly."""

import getpass
import os
from contextlib import suppress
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


def open_to_serve() -> None:
    """As `open_installation`, but any migration runs in a process of its own, and so leaves no memory in use."""
    load_django()
    import multiprocessing

    from django.db import DatabaseError, connections

    from schedapp.engine.database import CannotOpen, needs_migrating

    def migrate() -> None:
        with suppress(Failure):  # The call below meets the same fault, and reports it.
            open_installation()

    with suppress(CannotOpen, DatabaseError):
        if needs_migrating():
            connections.close_all()
            migration = multiprocessing.get_context("fork").Process(target=migrate)
            migration.start()
            migration.join()
    open_installation()


def local_actor() -> "Actor":
    """Whoever can open the database can do anything, so this is an administrator under the OS user's name."""
    from schedapp.engine.access import Actor, Role

    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(name, Role.ADMIN, "cli")
