"""Gets the database ready before anything uses it."""

import fcntl
from contextlib import nullcontext
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from schedapp.engine.transactions import writing
from schedapp.models import Setting, sql

KEY_CHECK = "key_check"


class CannotOpen(Exception):
    """The message says what to do about it."""


def prepare_database() -> None:
    """Create or migrate it, and make sure that the key is the one it was made with."""
    if _needs_migrating():
        with (Path(settings.SCHEDAPP_HOME) / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with writing() if sql.is_postgres() else nullcontext():
                call_command("migrate", verbosity=0, skip_checks=True)
    check = key_check(settings.SECRET_KEY)
    if Setting.objects.get_or_create(key=KEY_CHECK, defaults={"value": check})[0].value != check:
        raise CannotOpen(
            "This database was made with another secret key. Set SCHEDAPP_SECRET_KEY to that key, "
            f"or put its secret.key back in {settings.SCHEDAPP_HOME}."
        )


def key_check(key: str) -> str:
    return salted_hmac(KEY_CHECK, "", key, algorithm="sha256").hexdigest()


def _needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
