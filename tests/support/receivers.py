"""Real servers on loopback for alerts to arrive at."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.servers import free_port


class Webhook(ThreadingHTTPServer):
    """Answers with `status`, once `answering` is set. `received` holds only what it accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.headers, self.status, self.answering = [], [], 200, threading.Event()
        self.paths = []
        self.answering.set()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/private-path"

    def titles(self):
        return [message["title"] for message in self.received]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        self.server.answering.wait(60)
        if status == 200:
            self.server.received.append(json.loads(body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(f"you sent {self.headers['Authorization']}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", path]
    name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(["openssl", "req", "-x509", *key, *name, "-out", path], check=True, capture_output=True)
    return path


class Mailbox:
    """`refusals` maps a recipient, or "DATA", to the reply that it gets. The rest holds only what it accepted."""

    def __init__(self, port):
        self.port, self.url = port, f"mailto://127.0.0.1:{port}?from=schedapp@example.com&to=ops@example.com"
        self.messages, self.recipients, self.asked_for, self.refusals = [], [], [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.asked_for.append(address)
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if "DATA" not in self.refusals:
            self.recipients += envelope.rcpt_tos
            self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.refusals.get("DATA", "250 OK")


@contextmanager
def _mail_server(**options):
    from aiosmtpd.controller import Controller

    box = Mailbox(free_port())
    server = Controller(box, hostname="127.0.0.1", port=box.port, ready_timeout=30, **options)
    server.start()
    yield box
    server.stop()


@pytest.fixture
def mailbox():
    with _mail_server() as box:
        yield box


@pytest.fixture
def secure_mailbox(certificate, monkeypatch):
    """Takes mail only after STARTTLS and a password. Its certificate is trusted while the test lasts."""
    from aiosmtpd.smtp import AuthResult

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"mailer", b"p@ss/word"), handled=False)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with _mail_server(tls_context=context, require_starttls=True, auth_required=True, authenticator=check) as box:
        box.url = f"mailtos://mailer:p%40ss%2Fword@example.com:{box.port}?smtp=localhost&to=ops@example.com"
        yield box


@pytest.fixture
def hosted_service(monkeypatch):
    """Stands in for a service whose host cannot be chosen. It holds the requests, none of which is really sent."""
    import requests

    def answer(adapter, request, **options):
        sent.append(request)
        reply = requests.Response()
        reply.status_code, reply._content = sent.status(request), b'{"access_token": "t", "expires_in": 3600}'
        return reply

    sent = _Requests()
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    return sent


class _Requests(list):
    def status(self, request):
        return 200
