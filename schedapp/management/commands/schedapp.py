"""`manage.py schedapp`: the `schedapp` command, on the project's settings."""

import logging
import sys
from argparse import ArgumentParser
from pathlib import Path

from django.core.management.base import BaseCommand, CommandError, SystemCheckError

from schedapp import checks, environment, logs
from schedapp.cli.main import main
from schedapp.home import tuned
from schedapp.models.sql import connection
from schedapp.project import own_project


class Command(BaseCommand):
    def run_from_argv(self, argv: list[str]) -> None:
        djangos = ArgumentParser(add_help=False, allow_abbrev=False)
        for applied_already in ("--settings", "--pythonpath"):
            djangos.add_argument(applied_already)
        try:
            self.check(tags=[checks.TAG])
        except SystemCheckError as error:
            sys.exit(str(error))
        own_project()  # While a link such as `current` still leads to this release.
        # This process serves none of the project's requests, so its connection and its log are ours to set.
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]
        connection.settings_dict.update(tuned(connection.settings_dict))
        if not logging.getLogger("schedapp").hasHandlers():
            logs.add_handler("schedapp", environment.choice("SCHEDAPP_LOG_FORMAT", "text", "json"))
        if not logging.getLogger("schedapp").level:
            logging.getLogger("schedapp").setLevel(logging.INFO)
        main(djangos.parse_known_args(argv[2:])[1], f"{Path(argv[0]).name} schedapp")

    def print_help(self, prog_name: str, subcommand: str) -> None:
        main(["--help"], f"{prog_name} {subcommand}")

    def handle(self, *_: object, **__: object) -> None:
        raise CommandError("schedapp needs a process of its own: run manage.py, not call_command.")
