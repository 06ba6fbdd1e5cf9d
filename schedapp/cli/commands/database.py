"""Commands that work on the database itself: `backup`, `restore` and `copy-from-sqlite`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.client import is_remote
from schedapp.cli.failure import Failure, failing_as
from schedapp.cli.input.confirmation import Yes, confirm
from schedapp.cli.local import (
    in_project,
    load_django,
    local_actor,
    open_existing,
    open_installation,
    refuse_in_project,
    require_sqlite_file,
)
from schedapp.cli.output import say
from schedapp.spec.problems import InvalidInput

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="Where to; by default backups/ in the home.")] = None,
) -> None:
    """Copy the SQLite database, even while it is in use."""
    with _on_this_machine(must_exist=True):
        open_existing()
        from schedapp.conf import app_options
        from schedapp.engine.storage.backup import back_up, back_up_in_home
        from schedapp.models.clock import current_time

        if file:
            back_up(file, current_time())
        say(f"Backed up to {file or back_up_in_home('backup', current_time())}")
        own_key = f"{app_options().home}/secret.key, or of SCHEDAPP_SECRET_KEY if you set that"
        key = "SECRET_KEY" if in_project() else own_key
        say(f"The secret key is needed to restore it and is not included. Keep a copy of {key}.")


@app.command()
def restore(
    file: Annotated[Path | None, typer.Argument(help="A file that `schedapp backup` made.")] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="It was restored by other means; only hold it.")] = False,
    yes: Yes = False,
) -> None:
    """Replace the database with a backup. It then starts in a maintenance pause."""
    if in_place == bool(file):
        raise InvalidInput("Give the backup's file, or --in-place if you have put it back by other means.")
    if file:
        refuse_in_project("It would replace the project's own tables. Put the file back yourself, then use --in-place.")
    with _on_this_machine(must_exist=in_place):
        from schedapp.engine.storage import restore as restoring
        from schedapp.models.clock import current_time

        if file is None:
            restoring.refuse_while_running(current_time())
            confirm("End every unfinished run as lost, and pause everything?", yes)
            restoring.restore_in_place(current_time())
        # No question is asked, because nothing is lost.
        elif replaced := restoring.restore(file, current_time()):
            say(f"The database that this replaces is kept as {replaced}")
    say("Restored, in a maintenance pause. Start schedapp, look it over, and end the pause on the Maintenance page.")


@app.command("copy-from-sqlite")
def copy_from_sqlite(
    file: Annotated[Path | None, typer.Argument(help="The SQLite database; by default the one in the home.")] = None,
) -> None:
    """Copy everything into the empty PostgreSQL database that SCHEDAPP_DATABASE_URL names."""
    refuse_in_project("It would replace the project's own tables.")
    with _on_this_machine():
        from schedapp.conf import app_options
        from schedapp.engine.storage import sqlite_to_postgres
        from schedapp.models import sql
        from schedapp.models.clock import current_time

        if not sql.is_postgres():
            raise InvalidInput("Set SCHEDAPP_DATABASE_URL to the PostgreSQL database to copy into.")
        path = file or app_options().home / "schedapp.db"
        if not path.is_file():
            raise InvalidInput(f"There is no SQLite database at {path}. Give its path, or set SCHEDAPP_HOME.")
        open_installation()
        with failing_as("Nothing was copied.", sqlite_to_postgres.CannotCopy):
            counts = sqlite_to_postgres.copy_from_sqlite(path, local_actor(), current_time())
    say(f"Copied {sum(counts.values()):,} rows of {len(counts)} tables. {path} is kept, and no longer used.")
    say("Give every machine this SCHEDAPP_DATABASE_URL, and this home's key as SCHEDAPP_SECRET_KEY.")


@contextmanager
def _on_this_machine(must_exist: bool = False) -> Iterator[None]:
    if is_remote():
        raise InvalidInput("This works on the database itself: run it on the server, without SCHEDAPP_URL.")
    if must_exist:
        require_sqlite_file()
    load_django()
    from django.db import DatabaseError

    from schedapp.engine.storage.prepare import CannotOpen

    try:
        yield
    except (OSError, DatabaseError, CannotOpen) as error:
        raise Failure(f"That did not work: {getattr(error, 'strerror', None) or error}") from None
