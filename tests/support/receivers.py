"""Real servers on loopback for alerts to arrive at."""

import json
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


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


class Mailbox:
    def __init__(self, port):
        self.url = f"mailto://127.0.0.1:{port}?from=schedapp@example.com&to=ops@example.com"
        self.messages, self.recipients = [], []

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    from aiosmtpd.controller import Controller

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    box = Mailbox(port)
    server = Controller(box, hostname="127.0.0.1", port=port, ready_timeout=30)
    server.start()
    yield box
    server.stop()
