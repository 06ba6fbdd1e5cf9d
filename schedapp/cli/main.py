"""The `schedapp` command. Exit status: 0 done, 1 failed, 2 bad input."""

import atexit
import gc
import os
import pkgutil
import sys
from collections.abc import Sequence
from copy import copy
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from schedapp.cli import commands
from schedapp.cli.failure import Failure
from schedapp.cli.local import close_installation
from schedapp.cli.output import warn
from schedapp.client.replies import CallFailed
from schedapp.release import release
from schedapp.spec.problems import InvalidInput


class _ByPurpose(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for purpose, names in commands.BY_PURPOSE.items():
            helps = {name: self.commands[name].get_short_help_str(formatter.width - width - 6) for name in names}
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), text) for name, text in helps.items()])


def _print_version(asked: bool) -> None:
    if asked:
        print(f"schedapp {release()}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def make_app(module: str | None = None, words: Sequence[str] = ()) -> typer.Typer:
    """Build the program with one module's commands or, if there is no such module, with all.

    If `words` begin with a command's name, it has only that one, since Typer builds a validator for every option.
    """
    app = typer.Typer(
        cls=_ByPurpose,
        callback=_options,
        epilog="To begin: schedapp up --demo",
        help="A job scheduler that shows what will run, what ran, and why something did not.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Usage errors repeat what was typed, and plain help starts faster.
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in [module] if module in names else names:
        app.add_typer(import_module(f"{commands.__name__}.{name}").app)
    return _narrowed(app, words) or app


def _narrowed(group: typer.Typer, words: Sequence[str]) -> typer.Typer | None:
    """Return a copy of the group with only the command that the words name, if it has that."""
    if not words:
        return None
    narrow = copy(group)
    narrow.registered_groups = []
    narrow.registered_commands = [
        each for each in group.registered_commands if words[0] == (each.name or getattr(each.callback, "__name__", ""))
    ]
    for inner in map(copy, group.registered_groups):
        is_merged = not isinstance(inner.name, str)  # Its commands are the group's own.
        if inner.typer_instance and (is_merged or inner.name == words[0]):
            inner.typer_instance = _narrowed(inner.typer_instance, words if is_merged else words[1:])
            narrow.registered_groups += [inner] if inner.typer_instance else []
    return narrow if narrow.registered_commands or narrow.registered_groups else None


def _use_utf8() -> None:
    """Read and print UTF-8 in any locale."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Python has already misread the arguments, and would misread paths and variables. Children inherit this.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def main(arguments: list[str] | None = None, program: str = "schedapp") -> None:
    _use_utf8()
    arguments = sys.argv[1:] if arguments is None else arguments
    command = "".join(arguments[:1])
    module = commands.MODULE_OF.get(command, command)
    if module != "serve":
        gc.set_threshold(2_000_000)  # A command makes little garbage, and looking for it is a third of a large deploy.
        atexit.register(gc.freeze)  # Nor is it worth collecting on the way out.
    try:
        try:
            make_app(module, arguments)(arguments, prog_name=program)
        finally:
            close_installation()
            sys.stdout.flush()
    except (InvalidInput, Failure, CallFailed) as error:
        warn(error)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python's own last flush would complain.
        sys.exit(1)
