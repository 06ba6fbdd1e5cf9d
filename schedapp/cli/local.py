"""Loads Django on the local database, for commands that work on it directly."""

import atexit
import getpass
import os
import shutil
import sys
import tempfile
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import TYPE_CHECKING

from schedapp.cli.failure import Failure, failing_as
from schedapp.cli.output import warn
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from schedapp.engine.access import Actor


class NoInstallation(Failure):
    def __init__(self, where: object) -> None:
        super().__init__(
            f"There is no schedapp database {where}. Check SCHEDAPP_HOME and SCHEDAPP_DATABASE_URL, "
            "set SCHEDAPP_URL to use a server, or make a new installation with: schedapp up"
        )


def _starting() -> AbstractContextManager[None]:
    from django.core.exceptions import ImproperlyConfigured

    return failing_as("Cannot start:", OSError, ImproperlyConfigured)


def _opening() -> AbstractContextManager[None]:
    from django.db import DatabaseError

    from schedapp.engine.storage.prepare import CannotOpen

    return failing_as("Cannot open the database:", CannotOpen, DatabaseError, OSError)


def in_project() -> bool:
    """Whether this is `manage.py schedapp` in somebody's Django project."""
    from django.apps import apps

    from schedapp.conf import app_options

    return apps.ready and not app_options().standalone


def refuse_in_project(reason: str) -> None:
    if in_project():
        raise InvalidInput(f"This is for a standalone installation. {reason}")


def load_django(create: bool = False) -> None:
    """Set Django up. A missing home and key are made only with `create`."""
    import django
    from django.apps import apps

    from schedapp import home

    with _starting():
        if in_project():
            return
        if create:
            home.create_home()
        if apps.ready:
            return
        # Not a default: the user's shell may well name another project's settings.
        os.environ["DJANGO_SETTINGS_MODULE"] = "schedapp.settings"
        if not home.secret_key():
            raise Failure(
                f"There is no secret key in {home.home_folder()}. Check SCHEDAPP_HOME, put the installation's "
                "secret.key there, or set SCHEDAPP_SECRET_KEY."
            )
        django.setup()


def require_sqlite_file() -> None:
    """Call it before Django is loaded, since connecting would make the file."""
    from django.apps import apps

    from schedapp.home import sqlite_file

    with _starting():
        if not apps.ready and (path := sqlite_file()) and not (path.exists() and path.stat().st_size):
            raise NoInstallation(f"at {path}")


@cache
def open_existing() -> None:
    """Open the installation, or fail if there is none."""
    require_sqlite_file()
    load_django()
    from schedapp.engine.storage.prepare import is_empty
    from schedapp.models.sql import connection

    with _opening():
        if not in_project() and is_empty():
            raise NoInstallation(f"in {connection.settings_dict['NAME']}, which has none of its tables")
    _prepare()


def open_installation() -> None:
    """Make the home and the database if there are none."""
    load_django(create=True)
    _prepare()


def open_for_dry_run() -> None:
    """Where there is no installation, a dry run gets an empty one that lasts as long as the command."""
    try:
        require_sqlite_file()
    except NoInstallation:
        from schedapp.home import sqlite_file

        warn(f"There is no schedapp database at {sqlite_file()}, so this is a dry run on an empty one.")
        scratch = tempfile.mkdtemp(prefix="schedapp-dry-run-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        os.environ.update(SCHEDAPP_HOME=scratch, SCHEDAPP_DATABASE_URL="")
        open_installation()


@cache
def _prepare() -> None:
    from schedapp.engine.storage.prepare import prepare_database

    with _opening():
        prepare_database()


def open_to_serve() -> None:
    """Open or make the installation. Any migration runs in a process of its own, so its memory is given back."""
    load_django(create=True)
    from schedapp import environment

    environment.avoid_system_proxies()
    if in_project():  # Migrating or rewriting the database is the project's business.
        from schedapp.conf import app_options

        with _starting():
            app_options().home.mkdir(mode=0o700, parents=True, exist_ok=True)
        _prepare()
        return
    import multiprocessing

    from django.db import DatabaseError, connections

    from schedapp.engine.storage.disk_space import adjust_ballast, enable_auto_vacuum
    from schedapp.engine.storage.prepare import CannotOpen, migration_lock, needs_migrating
    from schedapp.models import sql

    def migrate() -> None:
        with suppress(Failure):  # The call below meets the same fault, and reports it.
            _prepare()

    if not sql.is_postgres():
        adjust_ballast()  # Even opening the database needs some room.
    with suppress(CannotOpen, DatabaseError):
        if needs_migrating():
            connections.close_all()
            migration = multiprocessing.get_context("fork").Process(target=migrate)
            migration.start()
            migration.join()
    _prepare()
    with _opening(), migration_lock():
        enable_auto_vacuum()


def close_installation() -> None:
    """Call it as a command ends, whether or not that opened anything."""
    if "schedapp.engine.storage.prepare" in sys.modules:
        from schedapp.engine.storage.checkpoints import close_database

        close_database()


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def local_actor(name: str | None = None) -> "Actor":
    """Whoever can open the database can do anything, so this is an administrator under the OS user's name."""
    from schedapp.engine.access import Actor, Role
    from schedapp.models.enums import Door

    return Actor(name or user_name(), Role.ADMIN, Door.CLI)
