"""A web server on loopback that records requests, and is also a submit-and-poll job API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        service = self.server.service
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        service.requests.append(SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body))
        status, content, headers = service.answers.get(self.path) or service.job_answer(self.command)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class JobService:
    """`answers` maps a path to (status, body, headers). Polls get `states` in turn, and then the last for good."""

    def __init__(self):
        self.requests, self.answers, self.states = [], {}, ["running", "succeeded"]
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.service, self.url = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def job_answer(self, method):
        if method != "GET":
            return 200, {"id": "j/1"}, {}
        state = self.states.pop(0) if len(self.states) > 1 else self.states[0]
        if isinstance(state, int):
            return state, b"trouble", {}
        return 200, {"status": state, "message": f"it is {state}", "log_url": "/logs/1", "result": {"rows": 3}}, {}

    def count(self, method):
        return sum(request.method == method for request in self.requests)

    def close(self):
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture
def job_service():
    service = JobService()
    yield service
    service.close()
