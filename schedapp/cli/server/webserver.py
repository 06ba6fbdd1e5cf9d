"""Serves the dashboard and the API."""

import gc
import logging
import secrets
import signal
import socket
import sys
import time
from collections.abc import Iterable
from threading import Thread
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django import db
from django.conf import settings

from schedapp.api import MAX_REQUEST_BYTES
from schedapp.cli.failure import Failure
from schedapp.cli.server.command_socket import answering_commands
from schedapp.conf import app_options
from schedapp.engine.accounts.first_admin import setup_path
from schedapp.engine.external.web_servers import note_web_server
from schedapp.engine.heartbeats import BEAT_SECONDS
from schedapp.engine.isolation import is_outage
from schedapp.engine.public_address import remember_address
from schedapp.models.clock import current_time
from schedapp.services.stopping import FIRST_CTRL_C

log = logging.getLogger(__name__)

_EVERY_ADDRESS = ("0.0.0.0", "::")


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise Failure(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
    if not app_options().standalone:  # A project's hosts are its own business.
        return listener
    if host not in _EVERY_ADDRESS:
        settings.ALLOWED_HOSTS.append(_in_url(host))
    elif not app_options().public_url:
        settings.ALLOWED_HOSTS.append("*")
    return listener


def announce(listener: socket.socket) -> None:
    """Print the dashboard's address, and store it for the links that other processes write."""
    host, port = listener.getsockname()[:2]
    own_address = f"http://{'localhost' if host in _EVERY_ADDRESS else _in_url(host)}:{port}"
    remember_address(address := app_options().public_url or own_address)
    lines = [f"schedapp is at {address}/"]
    if path := setup_path():
        lines.append(f"Create the first administrator with this link, which works once: {address}{path}")
    print("\n".join(lines), flush=True)


def serve(listener: socket.socket) -> None:
    from django.urls import get_resolver

    from schedapp.wsgi import application

    get_resolver().url_patterns  # noqa: B018  Loaded now, so that no visitor waits for it.
    if app_options().standalone:
        Thread(target=_send_heartbeats, daemon=True).start()
    with answering_commands():
        serve_application(listener, application)


def _send_heartbeats() -> None:
    name, started_at = secrets.token_hex(4), current_time()
    while True:
        try:
            note_web_server(name, started_at, current_time())
        except Exception as error:
            if not is_outage(error):
                log.exception("The web server's heartbeat could not be stored.")
            db.connections.close_all()
        time.sleep(BEAT_SECONDS)


def serve_application(listener: socket.socket, application: WSGIApplication) -> None:
    from waitress.server import create_server

    from schedapp.api.worker_calls import HOLDING_SERVER
    from schedapp.cli.server.connections import Connection, connection_limit
    from schedapp.cli.server.request_threads import RequestThreads

    gc.set_threshold(50_000)  # With a large fleet's schedules in memory, a full collection takes 90 ms.
    scheme = "https" if app_options().public_url.startswith("https:") else "http"
    for number in (signal.SIGTERM, FIRST_CTRL_C):  # As with Ctrl-C, so that the database is closed properly.
        signal.signal(number, lambda *_: sys.exit())
    server: Any = create_server(
        _with_stack_room(application),
        sockets=[listener],
        _dispatcher=RequestThreads(),  # type: ignore[arg-type]
        connection_limit=connection_limit(),
        ident=HOLDING_SERVER,
        url_scheme=scheme,
        asyncore_use_poll=True,
        clear_untrusted_proxy_headers=False,  # Login throttling decides for itself when to believe them.
        max_request_body_size=MAX_REQUEST_BYTES,
    )
    server.channel_class = Connection
    server.run()


def _with_stack_room(application: WSGIApplication) -> WSGIApplication:
    """Python keeps frames in blocks of 16 kB, and maps and unmaps one each time that a call crosses a block's end.

    Templates nest deeply enough for that to take a fifth of a page's time. One large frame gets a block of 512 kB, and
    the frames of the request then fit in the rest of it.
    """

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return application(environ, start_response)

    call.__code__ = call.__code__.replace(co_stacksize=2**15)
    return call


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
