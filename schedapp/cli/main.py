"""The `schedapp` command. Exit status: 0 done, 1 failed, 2 bad input."""

import sys

import typer

from schedapp.cli import commands
from schedapp.cli.failure import Failure
from schedapp.discovery import modules_in
from schedapp.spec.problems import InvalidInput

app = typer.Typer(
    help="A job scheduler that shows what will run, what ran, and why something did not.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for module in modules_in(commands):
    app.add_typer(module.app)


def main() -> None:
    try:
        app(prog_name="schedapp")
    except (InvalidInput, Failure) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
