"""Lets the home's own web server answer a local command about runs, which then need not load Django.

Each side writes lines of JSON to a socket that only the home's owner can open. See cli/server/command_socket.py.
"""

import json
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TextIO

from django.core.exceptions import ImproperlyConfigured

import schedapp
from schedapp import environment, home
from schedapp.cli.failure import Failure
from schedapp.cli.local import user_name

# What `run` and `runs` ask for. None reads the command's folder or variables, and each reply is a page at most.
_READS = re.compile(r"runs(/\d+(/items)?)?|attempts/\d+/log|triggers|jobs/[^/]+/revisions(/\d+)?")
_STARTS = re.compile(r"jobs/[^/]+/runs")
_GREETING_SECONDS = 0.2  # A server that takes longer is frozen, or too busy to be of help.
_ANSWER_SECONDS = 60  # Longer than SQLite waits for its lock.


def socket_path() -> Path:
    return home.home_folder() / "commands.sock"


def fingerprint() -> str:
    """It is the same in two processes only if they have the same code, database and key."""
    code = schedapp.__file__, Path(schedapp.__file__).stat().st_mtime_ns
    database = (file.resolve(), file.stat().st_ino) if (file := home.sqlite_file()) else home.chosen_database()
    return sha256(repr((code, database, home.secret_key())).encode()).hexdigest()


def exchange(method: str, address: str, content: str, headers: dict[str, str]) -> tuple[int, Iterator[bytes]] | None:
    """Return None if the command must do the work itself."""
    paths = {"GET": _READS, "POST": _STARTS}.get(method)
    is_loaded = "django.apps" in sys.modules  # Then nothing would be saved, and the settings may be a project's.
    if is_loaded or not (paths and paths.fullmatch(address.partition("?")[0]) and (server := _connect())):
        return None
    with suppress(OSError, ValueError):
        print(json.dumps([method, address, content, headers, user_name()]), file=server, flush=True)
        status, reply = json.loads(server.readline())
        return status, iter([reply.encode()])
    with suppress(OSError):
        server.close()
    if method == "POST":
        raise Failure("The web server did not answer. To see whether it started the run: schedapp runs list")
    return None


@cache
def _connect() -> TextIO | None:
    with suppress(OSError, ImproperlyConfigured), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(str(socket_path()))
        server = connection.makefile("rw")  # This keeps the socket open.
        if server.readline().strip() == fingerprint():
            connection.settimeout(_ANSWER_SECONDS)
            environment.warn_of_misspellings()  # As loading the settings would have.
            return server
    return None
