"""Sets a Django project up for the steps that run in it, and runs its management commands."""

from __future__ import annotations

import fcntl
import os
import stat
import sys
import threading
from contextlib import suppress

from schedapp.runner.in_step import importing
from schedapp.runner.in_step.project_logging import log_beside_project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_forgotten: list[Any] = []  # Inherited connections, kept so that the garbage collector does not close them.


def set_up(sources: importing.Sources, settings: str, folder: str, *paths: str) -> None:
    # With every link resolved now, no attempt takes modules from two releases.
    sys.path[1:] = dict.fromkeys(map(sources.resolve, [*paths, *sys.path[1:]]))
    sys.path_importer_cache.clear()
    importing.distrust_old_bytecode("/")
    os.chdir(sources.resolve(folder))
    sources.watch(os.path.abspath(".env"))  # noqa: PTH100
    os.environ["DJANGO_SETTINGS_MODULE"] = settings
    sys.argv[:] = ["manage.py", "schedapp"]  # Settings often look at the name of the command.
    with log_beside_project():
        import django

        django.setup()
    # A script often calls it again, which would apply LOGGING anew and so hide the step's messages.
    django.setup = lambda set_prefix=True: None
    from django.db import connections

    for connection in connections.all():
        connection.close()
        if connection.settings_dict["OPTIONS"].get("pool"):  # It would open several connections for each attempt.
            connection.close_pool()  # type: ignore[attr-defined]
            del connection.settings_dict["OPTIONS"]["pool"]
    os.register_at_fork(after_in_child=_forget_connections)
    sources.note_new(None)


def load_celery() -> None:
    """Import what sending a task needs, which takes as long as sending hundreds. This connects to nothing."""
    with suppress(Exception, SystemExit):  # The step meets the same error, and reports it.
        importing.load("schedapp.sdk.connectors.step:advance")
        importing.load("schedapp.sdk.connectors.celery_task.connector:load_ahead")()


def _forget_connections() -> None:
    """Have a process that the job forks open its own. To close these here would end them for the job too."""
    from django.db import connections

    for connection in _open_connections():
        _forgotten.append(connection)
        del connections[connection.alias]


def unforkable() -> set[object]:
    """Return this process's threads, which a fork would lose, and the sockets and files that forks would share."""
    found: set[object] = set(threading.enumerate())
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):
            mode, flags = os.fstat(descriptor).st_mode, fcntl.fcntl(descriptor, fcntl.F_GETFL)
            is_log = stat.S_ISREG(mode) and flags & os.O_APPEND  # It has no position to share.
            if not (is_log or stat.S_ISCHR(mode)):
                found.add(descriptor)
    return found


def close_dead_connections() -> None:
    """Before an attempt. The database may have ended a connection that CONN_MAX_AGE would keep."""
    for connection in _open_connections():
        connection.close_if_unusable_or_obsolete()
        if connection.connection is not None and not connection.is_usable():
            connection.close()


def close_old_connections() -> bool:
    """After an attempt, as after a request. Returns whether it left no transaction open."""
    is_clean = True
    for connection in _open_connections():
        is_clean &= not connection.in_atomic_block
        connection.queries_log.clear()
        with suppress(Exception):  # The attempt's work is done, and keeps its result.
            connection.close_if_unusable_or_obsolete()
    return is_clean


def _open_connections() -> list[Any]:
    from django.db import connections

    return [connection for connection in connections.all(initialized_only=True) if connection.connection is not None]


def manage(words: list[str]) -> None:
    """Run a command as `manage.py` does, but without the system checks, which load every view."""
    from django.core.management import ManagementUtility, get_commands

    # The command may be newer than the fork server.
    get_commands.cache_clear()  # type: ignore[attr-defined]
    name, *arguments = words
    if name not in get_commands():
        from difflib import get_close_matches

        close = get_close_matches(name, get_commands(), n=1)
        sys.exit(f"The project has no command {name!r}{f'; did you mean {close[0]!r}?' if close else '.'}")
    sys.argv[1:] = words
    command = ManagementUtility().fetch_command(name)
    if "--skip-checks" not in arguments:  # A command that has no checks does not know that option.
        command.requires_system_checks = []
    command.run_from_argv(["manage.py", *words])
    sys.exit()
