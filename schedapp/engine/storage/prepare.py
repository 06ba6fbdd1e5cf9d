"""Gets the database ready before anything uses it."""

import fcntl
import logging
import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

from django.apps import apps
from django.core.management import call_command
from django.db import connections
from django.db.migrations.recorder import MigrationRecorder

from schedapp.conf import app_options
from schedapp.engine.secrets.keys import open_with_key
from schedapp.engine.secrets.rotation import follow_projects_key
from schedapp.engine.storage.backup import back_up_in_home
from schedapp.engine.storage.restore_guard import MOVED_MARK, hold_if_restored
from schedapp.engine.transactions import write_transaction
from schedapp.models import Setting, sql
from schedapp.models.clock import current_time
from schedapp.models.sql import connection
from schedapp.routing import users_alias

log = logging.getLogger(__name__)


class CannotOpen(Exception):
    """The message says what to do about it."""


def prepare_database() -> None:
    """Make sure that it is migrated and that its key is at hand, and hold it if it is a backup."""
    if sql.is_postgres():
        _require_utf8()
    if app_options().standalone:
        _prepare_standalone()
    else:
        _prepare_in_project()
    hold_if_restored(current_time())


def _prepare_in_project() -> None:
    for alias in dict.fromkeys([users_alias(), sql.ALIAS]):
        if needs_migrating(alias):
            option = "" if alias == "default" else f" schedapp --database {alias}"
            raise CannotOpen(f"It lacks some of schedapp's migrations. Run: manage.py migrate{option}")
    if not follow_projects_key(current_time()):
        raise CannotOpen(
            "Its secrets were encrypted with another SECRET_KEY. Put that key in SECRET_KEY_FALLBACKS or, if it is "
            "lost, delete the secrets and the alert channels in the dashboard."
        )


def _prepare_standalone() -> None:
    if needs_migrating():
        with migration_lock():
            _migrate()
    if not open_with_key():
        raise CannotOpen(
            "This database was made with another secret key. Set SCHEDAPP_SECRET_KEY to that key, "
            f"or put its secret.key back in {app_options().home}."
        )
    if Setting.objects.filter(key=MOVED_MARK).exists():
        raise CannotOpen(
            "It has moved to PostgreSQL: set SCHEDAPP_DATABASE_URL. "
            "To go back to this file as it was then, run: schedapp restore --in-place"
        )


def _require_utf8() -> None:
    """In any other encoding, PostgreSQL refuses some of the characters that names and failing jobs bring."""
    [(encoding,)] = sql.query("SHOW server_encoding")
    if encoding != "UTF8":
        raise CannotOpen(
            f"Its encoding is {encoding}, and schedapp needs UTF8. Make another with: createdb --encoding=UTF8 "
            "--locale=C --template=template0 NAME. If this one is in use, copy it with: pg_dump OLD | psql NAME"
        )


@contextmanager
def migration_lock() -> Iterator[None]:
    """Processes that start together take turns to migrate."""
    app_options().home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (app_options().home / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_empty() -> bool:
    return Setting._meta.db_table not in connection.introspection.table_names()


def refuse_newer(applied: Iterable[str]) -> None:
    if not _migrations_of("schedapp").issuperset(applied):
        raise CannotOpen("It was last used by a newer schedapp. Upgrade, or restore a backup that this version made.")


def needs_migrating(alias: str = sql.ALIAS) -> bool:
    applied = MigrationRecorder(connections[alias]).applied_migrations().keys()
    refuse_newer(name for app, name in applied if app == "schedapp")
    labels = [app.label for app in apps.get_app_configs()] if app_options().standalone else ["schedapp"]
    return not applied >= {(label, name) for label in labels for name in _migrations_of(label)}


def _migrations_of(label: str) -> set[str]:
    """Return their files' names, since importing them would slow every command and stay in a server's memory."""
    return {found.name for found in pkgutil.iter_modules([f"{apps.get_app_config(label).path}/migrations"])}


def _migrate() -> None:
    if not needs_migrating():  # Another process got there first.
        return
    if not sql.is_postgres() and not is_empty():
        log.info("Backed up the database to %s before migrating it.", back_up_in_home("before-upgrade", current_time()))
    with write_transaction() if sql.is_postgres() else nullcontext():
        call_command("migrate", verbosity=0, skip_checks=True)
