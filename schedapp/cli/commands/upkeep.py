"""Looking after an installation: `status`, `retention`, `backup` and `restore`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from schedapp.cli.client import call, is_remote
from schedapp.cli.failure import Failure
from schedapp.cli.local import load_django, local_actor, open_installation
from schedapp.cli.output import AsJson, Yes, confirm, print_json, say, show_list, show_one, warn
from schedapp.spec.problems import InvalidInput

app = typer.Typer()


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show schedulers, workers, queues and pools."""
    reply = call("GET", "status")
    if as_json:
        print_json(reply)
        return
    for key, columns in (
        ("processes", ("role", "host", "pid", "running", "slots", "queues", "seen_at")),
        ("queues", ("name", "queued", "running", "workers", "slots")),
        ("pools", ("name", "queued", "running", "slots")),
    ):
        if reply[key]:
            show_list(reply[key], {(key[:-1] if name == "name" else name).upper(): name for name in columns})
            say()
    for warning in reply["warnings"]:
        warn(warning)


@app.command()
def retention(
    log_days: Annotated[int | None, typer.Option(help="Keep logs this many days.")] = None,
    run_days: Annotated[int | None, typer.Option(help="Keep runs this many days.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how long history is kept."""
    changes = {"log_days": log_days, "run_days": run_days}
    kept = call("GET", "retention") if log_days is run_days is None else call("PATCH", "retention", changes)
    show_one(kept, {"Days that logs are kept": "log_days", "Days that runs are kept": "run_days"}, as_json)


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="Where to; by default backups/ in the home.")] = None,
) -> None:
    """Copy the SQLite database, even while it is in use."""
    with _on_this_machine():
        open_installation()
        from django.conf import settings

        from schedapp.engine.backup import back_up, back_up_in_home
        from schedapp.reports.clock import current_time

        if file:
            back_up(file, current_time())
        say(f"Backed up to {file or back_up_in_home('backup', current_time())}")
        say(
            "The secret key is needed to restore it and is not included. Keep a copy of "
            f"{settings.SCHEDAPP_HOME}/secret.key, or of SCHEDAPP_SECRET_KEY if you set that."
        )


@app.command()
def restore(
    file: Annotated[Path | None, typer.Argument(help="A file that `schedapp backup` made.")] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="It was restored by other means; only hold it.")] = False,
    yes: Yes = False,
) -> None:
    """Replace the database with a backup. It then starts in a maintenance pause."""
    if in_place == bool(file):
        raise InvalidInput("Give the backup's file, or --in-place after pg_restore.")
    with _on_this_machine():
        load_django()
        from schedapp.engine import restore as restoring
        from schedapp.engine.backup import hold_restored
        from schedapp.reports.clock import current_time

        if file is None:
            open_installation()
            restoring.refuse_while_running(current_time())
            confirm("End every unfinished run as lost, and pause everything?", yes)
            hold_restored(local_actor(), current_time())
        # No question is asked, because nothing is lost.
        elif replaced := restoring.restore(file, current_time()):
            say(f"The database that this replaces is kept as {replaced}")
    say("Restored, in a maintenance pause. Start schedapp, look it over, and end the pause on the Maintenance page.")


@contextmanager
def _on_this_machine() -> Iterator[None]:
    if is_remote():
        raise InvalidInput("This works on the database's own file: run it on the server, without SCHEDAPP_URL.")
    load_django()
    from django.db import DatabaseError

    from schedapp.engine.database import CannotOpen

    try:
        yield
    except (OSError, DatabaseError, CannotOpen) as error:
        raise Failure(f"That did not work: {getattr(error, 'strerror', None) or error}") from None
