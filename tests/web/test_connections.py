"""Clients that keep a connection open and idle, against a real server."""

import resource
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from schedapp.cli.server.connections import connection_limit
from tests.support.servers import free_port

pytestmark = pytest.mark.once


def ask(connection):
    connection.request("GET", "/static/none.css")
    reply = connection.getresponse()
    reply.read()
    return reply.status


@pytest.mark.parametrize(("open_files", "clients", "are_all_kept"), [("-Sn 1024", 1000, True), ("-n 300", 400, False)])
def test_idle_clients_keep_nobody_out(installation, open_files, clients, are_all_kept):
    connection_limit()
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > clients + 100
    installation.command = ["sh", "-c", f'ulimit {open_files} && exec "$@"', "sh", *installation.command]
    installation.serve("web", "--port", port := free_port())
    with ExitStack() as stack:
        first, *others, last = (
            stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=30))) for _ in range(clients)
        )
        assert ask(first) == 404
        for connection in others:
            connection.connect()
        last.request("GET", "/healthz")
        assert last.getresponse().read() == b"no scheduler is ticking\n"
        if are_all_kept:
            assert ask(first) == 404
        else:
            assert first.sock.recv(1) == b""
