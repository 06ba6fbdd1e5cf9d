"""`schedapp import`. Only the options for a project's own celery beat save anything."""

import getpass
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedapp.cli.client import call, is_remote
from schedapp.cli.input.arguments import typed_zone
from schedapp.cli.local import in_project
from schedapp.cli.output import Yes, confirming, say, warn
from schedapp.spec.problems import InvalidInput, Problem

if TYPE_CHECKING:
    from schedapp.importers.result import Imported
    from schedapp.spec.files.documents import Document

app = typer.Typer(name="import", help="Print another scheduler's jobs as YAML to deploy.", no_args_is_help=True)

Paused = Annotated[bool, typer.Option("--paused", help="Start every trigger paused, so that nothing runs twice.")]


@app.command()
def crontab(
    file: Annotated[Path, typer.Argument(help="A crontab, or - for standard input.")],
    tz: Annotated[str | None, typer.Option(help="The zone of the machine that ran it. Default: this one's.")] = None,
    system: Annotated[bool, typer.Option("--system", help="Each line names a user, as in /etc/crontab.")] = False,
    user: Annotated[
        str | None, typer.Option(help="Whose crontab it is. Default: yours. '' is the worker's user.")
    ] = None,
    paused: Paused = False,
    queue: Annotated[str | None, typer.Option(help="Run the jobs on the workers of this queue.")] = None,
) -> None:
    """Print a crontab as YAML. Warnings go to standard error."""
    from schedapp.importers.crontab import CrontabOptions, read_crontab

    document, path = _open(file), file.absolute()
    try:
        text = document.content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = document.content.count(b"\n", 0, error.start) + 1
        raise InvalidInput([Problem("this is not text in UTF-8; save it as UTF-8", (), document.name, line)]) from None
    zone = typed_zone(tz)
    system = system or path == Path("/etc/crontab") or path.parent == Path("/etc/cron.d")
    if user is None and not system:
        user = path.name if path.is_relative_to("/var/spool/cron") else getpass.getuser()
    options = CrontabOptions.parse({"timezone": zone, "system": system, "user": user, "paused": paused, "queue": queue})
    _print(read_crontab(text, options), document.name)


@app.command("celery-beat")
def celery_beat(
    source: Annotated[
        str | None,
        typer.Argument(help="A dump, - for standard input, or an app as for celery -A. Default: this project."),
    ] = None,
    broker: Annotated[str | None, typer.Option(help="The broker's address. Default: the app's, or a secret.")] = None,
    default_queue: Annotated[str | None, typer.Option(help="The Celery queue for tasks that name none.")] = None,
    python: Annotated[str | None, typer.Option(help="The Python that can import the app.")] = None,
    paused: Paused = False,
    save: Annotated[bool, typer.Option("--save", help="Save the project's entries, paused, beside beat.")] = False,
    switch_over: Annotated[
        bool, typer.Option("--switch-over", help="Save them, and carry on from where beat stopped.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Print celery beat's entries as YAML, or save those of this project. Warnings go to standard error."""
    if source is None:
        if broker or default_queue or python:
            raise InvalidInput("The project's own app is used, so leave out --broker, --default-queue and --python.")
        if paused and switch_over:
            raise InvalidInput("--switch-over activates the triggers. To save them paused, use --save.")
        if save or switch_over:
            _save_project(switch_over, yes)
        else:
            _print_project(paused)
        return
    if save or switch_over:
        raise InvalidInput(f"--save and --switch-over are for the project's own beat; leave out {source}.")
    from schedapp.importers.beat import BeatOptions
    from schedapp.importers.beat_sources import read_app, read_dump

    options = BeatOptions.parse({"broker": broker, "default_queue": default_queue, "paused": paused})
    path = Path(source)
    is_file = source == "-" or "/" in source or path.suffix in (".json", ".yaml", ".yml") or path.is_file()
    if path.suffix == ".py" or not is_file:
        _print(read_app(source, python, options, datetime.now(UTC)), "")
        return
    document = _open(path)
    try:
        found = read_dump(document.data(), options, datetime.now(UTC))
    except InvalidInput as error:
        raise document.locate(error) from None
    _print(found, "")


def _require_project() -> None:
    if not in_project():
        raise InvalidInput("Name a dump or an app, or in a Django project run: ./manage.py schedapp import celery-beat")


def _print_project(paused: bool) -> None:
    _require_project()
    from schedapp.discovery import read_celery_app
    from schedapp.importers.beat_project import read_project

    _print(read_project(read_celery_app(), datetime.now(UTC), paused=paused), "")


def _save_project(switch_over: bool, yes: bool) -> None:
    from schedapp.importers.result import Notice

    if not is_remote():
        _require_project()
    body = {"switch_over": switch_over}
    reply = confirming(lambda agreed: call("POST", "import/celery-beat", body | {"confirmed": agreed}), yes)
    for notice in reply["notices"]:
        warn(Notice(**notice))
    say(reply["summary"])


def _open(file: Path) -> "Document":
    from schedapp.spec.files.documents import Document
    from schedapp.spec.files.limits import MAX_FILE_BYTES

    if str(file) != "-":
        return Document.open(file)
    document = Document("standard input", sys.stdin.buffer.read(MAX_FILE_BYTES + 1))
    document.check_size(len(document.content))
    return document


def _print(found: "Imported", file: str) -> None:
    for notice in found.notices:
        warn(f"{file}, {notice}" if file else notice)
    if not found.jobs:
        raise InvalidInput("There is no job to import.")
    print(found.as_yaml(), end="")
