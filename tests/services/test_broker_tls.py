"""A broker is told nothing until it has shown a trusted certificate for its own name."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from kombu.exceptions import OperationalError

from schedapp.sdk.connectors.celery_task.apps import separate_app
from schedapp.services.celery.broker import make_app


def first_words(listener, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with listener:
        connection, _ = listener.accept()
    with suppress(OSError), context.wrap_socket(connection, server_side=True) as secured:
        return secured.recv(100)
    return b""


@pytest.mark.parametrize("client", ["worker", "connector"])
@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
@pytest.mark.parametrize(
    ("host", "is_trusted", "is_told"),
    [("localhost", True, True), ("localhost", False, False), ("127.0.0.1", True, False)],
)
@pytest.mark.parametrize("named_in", ["variable", "address"])
def test_a_broker_must_prove_who_it_is(
    certificate, settings, monkeypatch, client, scheme, host, is_trusted, is_told, named_in
):
    if is_trusted and named_in == "variable":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(30)
    url = f"{scheme}://user:password@{host}:{listener.getsockname()[1]}"
    if named_in == "address":
        url += f"?ssl_ca_certs={certificate}" if is_trusted else "?ssl_check_hostname=true"
    settings.SCHEDAPP = settings.SCHEDAPP | {"BROKER_URL": url}
    app = make_app() if client == "worker" else separate_app(url, None)
    with ThreadPoolExecutor(1) as thread, app.connection_for_write() as broker:
        heard = thread.submit(first_words, listener, certificate)
        with pytest.raises(OperationalError):
            broker.ensure_connection(max_retries=0)
        assert bool(heard.result()) == is_told
