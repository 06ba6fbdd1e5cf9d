"""Starts a token worker. Nothing here, or in the loop, needs a database, a key or Django's settings."""

import logging
import os
import secrets
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from schedapp import environment
from schedapp.project import own_project
from schedapp.release import release
from schedapp.runner.task import Project
from schedapp.services.worker.lifecycle import WorkerOptions, work_until_stopped
from schedapp.services.worker.machine import Machine
from schedapp.services.worker.remote.client import HttpTransport
from schedapp.services.worker.remote.connection import Connection, Refused
from schedapp.services.worker.remote.waiting import NewsWaiter
from schedapp.services.worker.transport import Profile, Unreachable
from schedapp.spec.problems import InvalidInput

log = logging.getLogger(__name__)

_OWN_VARIABLES = ("SCHEDAPP_URL", "SCHEDAPP_TOKEN")


def run_token_worker(url: str, token: str, home: Path, options: WorkerOptions) -> None:
    """Raises `Refused` if the server will not let it start, and `Dismissed` if its token is revoked."""
    give_up_after = environment.give_up_after() or options.give_up_after
    server = Connection(url, token)
    own = _ask_who_this_is(server)
    if others := [queue for queue in options.queues if queue not in own["queues"]]:
        raise InvalidInput(f"this token is for {', '.join(own['queues'])}, and not for {others[0]}", "--queue")
    name = f"{own['name']}@{os.getpid()}-{secrets.token_hex(4)}"
    profile = Profile(name, options.queues or own["queues"], options.slots, options.interruptible)
    # A home of its own, so that it shares no spool and no job's folder with another worker on this machine.
    machine = Machine(home / "workers" / own["name"], _project_without_token())
    for folder in (home, machine.home):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.info("The worker %s is starting, with %d slots for: %s.", own["name"], profile.slots, ", ".join(profile.queues))
    _warn(server)
    waiter = NewsWaiter(server, name)
    transport = HttpTransport(server, profile, give_up_after, waiter)
    transport.lacks_project = own["is_in_project"] and not machine.project
    waiter.start()
    work_until_stopped(transport, machine, waiter, options)


def _project_without_token() -> Project | None:
    """A project's steps inherit its variables, and with the token one could claim other jobs' secrets."""
    if not (project := own_project()):
        return None
    variables = {name: value for name, value in project.variables.items() if name not in _OWN_VARIABLES}
    return replace(project, variables=variables)


def _ask_who_this_is(server: Connection) -> Any:
    """Return the name and queues that the token is for. This waits for the server, which may be starting too."""
    while True:
        try:
            return server.call("GET", "self").json()
        except Refused:
            raise
        except (Unreachable, RuntimeError) as error:
            log.error("%s", error)
            time.sleep(1)


def _warn(server: Connection) -> None:
    if server.server_version != release():
        log.warning("%s They work together, but a step that uses a newer feature will fail here.", server.versions)
    address = urlsplit(server.url)
    if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
        log.warning("The address is not https, so the token and the jobs' secrets cross the network unencrypted.")
