"""`schedapp import`. Only the options for a project's own celery beat save anything."""

import getpass
import inspect
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from schedapp.cli.client import call, is_remote
from schedapp.cli.input.confirmation import Yes, confirming
from schedapp.cli.local import in_project
from schedapp.cli.output import say, warn
from schedapp.importers.sources import SOURCES, Source
from schedapp.spec.problems import InvalidInput

if TYPE_CHECKING:
    from schedapp.importers.options import ImportOptions
    from schedapp.importers.result import Imported

app = typer.Typer(name="import", help="Print another scheduler's jobs as YAML to deploy.", no_args_is_help=True)

Paused = Annotated[bool, typer.Option("--paused", help="Start every trigger paused, so that nothing runs twice.")]
External = Annotated[bool, typer.Option("--external", help="Only watch the jobs, which go on running where they are.")]
Team = Annotated[str | None, typer.Option(help="The team that the jobs belong to.")]
_BEAT = SOURCES["celery-beat"]


def _add_command(source: Source) -> None:
    def command(
        paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")],
        external: External = False,
        timezone: Annotated[str | None, typer.Option("--tz", help=source.zone_help)] = None,
        system: Annotated[bool, typer.Option("--system", help="Each line names a user, as in /etc/crontab.")] = False,
        user: Annotated[str | None, typer.Option(help=f"{source.user_help} '' is the worker's user.")] = None,
        paused: Paused = False,
        queue: Annotated[str | None, typer.Option(help="Run the jobs on the workers of this queue.")] = None,
        team: Team = None,
    ) -> None:
        given = {"external": external, "timezone": timezone, "system": system, "user": user, "paused": paused}
        _print_files(source, paths, _options(source, **given, queue=queue, team=team, own_user=getpass.getuser()))

    # Typer offers the options that the signature has.
    signature = inspect.signature(command)
    kept = [each for name, each in signature.parameters.items() if name in ("paths", "team", *source.options)]
    vars(command)["__signature__"] = signature.replace(parameters=kept)
    app.command(source.key, help=f"Print {source.noun} as YAML. Warnings go to standard error.")(command)


for _source in SOURCES.values():
    if _source is not _BEAT:  # It can also be read from an app, or from the project.
        _add_command(_source)


@app.command("celery-beat")
def celery_beat(
    source: Annotated[
        str | None,
        typer.Argument(help="A dump, - for standard input, or an app as for celery -A. Default: this project."),
    ] = None,
    broker: Annotated[str | None, typer.Option(help="The broker's address. Default: the app's, or a secret.")] = None,
    default_queue: Annotated[str | None, typer.Option(help="The Celery queue for tasks that name none.")] = None,
    python: Annotated[str | None, typer.Option(help="The Python that can import the app.")] = None,
    external: External = False,
    paused: Paused = False,
    team: Team = None,
    save: Annotated[bool, typer.Option("--save", help="Save the project's entries, paused, beside beat.")] = False,
    switch_over: Annotated[
        bool, typer.Option("--switch-over", help="Save them, and carry on from where beat stopped.")
    ] = False,
    switch_back: Annotated[
        bool, typer.Option("--switch-back", help="Undo --switch-over, so that beat carries on from here.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Print celery beat's entries as YAML, or save those of this project. Warnings go to standard error."""
    if switch_back:
        if source or broker or default_queue or python or external or paused or team or save or switch_over:
            raise InvalidInput("--switch-back is for the project's own beat, and takes no other option.")
        _change_project({"switch_back": True}, yes)
        return
    if source is None:
        if broker or default_queue or python or team:
            raise InvalidInput(
                "This reads the project itself, so leave out --broker, --default-queue, --python and --team."
            )
        if paused and switch_over:
            raise InvalidInput("--switch-over activates the triggers. To save them paused, use --save.")
        if external and (save or switch_over):
            raise InvalidInput(
                "--save and --switch-over take the entries over. With --external, deploy what is printed."
            )
        if save or switch_over:
            _change_project({"switch_over": switch_over}, yes)
        else:
            _print_project(paused, external)
        return
    if save or switch_over:
        raise InvalidInput(f"--save and --switch-over are for the project's own beat; leave out {source}.")
    from schedapp.importers.beat_app import read_app

    options = _options(_BEAT, broker=broker, default_queue=default_queue, paused=paused, external=external, team=team)
    path = Path(source)
    is_file = source in ("-", ".") or "/" in source or path.suffix in _BEAT.suffixes or path.is_file()
    if path.suffix == ".py" or not is_file:
        _print(read_app(source, python, options, datetime.now(UTC)).for_team(options.team))
    elif python:
        raise InvalidInput(f"this has no effect on {_BEAT.noun}; leave it out", "--python")
    else:
        _print_files(_BEAT, [path], options)


def _require_project() -> None:
    if not in_project():
        raise InvalidInput("Name a dump or an app, or in a Django project run: ./manage.py schedapp import celery-beat")


def _print_project(paused: bool, external: bool) -> None:
    _require_project()
    from schedapp.discovery import read_celery_app
    from schedapp.importers.beat_project import read_project

    _print(read_project(read_celery_app(), datetime.now(UTC), paused=paused, external=external))


def _change_project(body: dict[str, bool], yes: bool) -> None:
    from schedapp.importers.result import Notice

    if not is_remote():
        _require_project()
    reply = confirming(lambda agreed: call("POST", "import/celery-beat", body | {"confirmed": agreed}), yes)
    for notice in reply["notices"]:
        warn(Notice(**notice))
    say(reply["summary"])


def _options(source: Source, **given: Any) -> "ImportOptions":
    from schedapp.importers.files import checked_options
    from schedapp.importers.options import ImportOptions

    try:
        checked_options(source, options := ImportOptions.parse(given))
    except InvalidInput as error:
        names = {key: "--tz" if key == "timezone" else f"--{key.replace('_', '-')}" for key in given}
        raise InvalidInput([replace(p, path=(names.get(p.field, p.field),)) for p in error.problems]) from None
    return options


def _print_files(source: Source, paths: list[Path], options: "ImportOptions") -> None:
    from schedapp.importers.files import files_of, read_files

    _print(read_files(source, files_of(source, paths), options, datetime.now(UTC)))


def _print(found: "Imported") -> None:
    for notice in found.notices:
        warn(notice)
    if not found.jobs:
        raise InvalidInput("There is no job to import.")
    print(found.as_yaml(), end="")
