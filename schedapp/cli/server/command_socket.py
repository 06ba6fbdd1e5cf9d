"""Answers the local commands of cli/client/running_server.py, with the code that they would have run themselves."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Thread

from django.db import connections

from schedapp.cli.client.running_server import fingerprint, socket_path
from schedapp.cli.failure import Failure

log = logging.getLogger(__name__)


@contextmanager
def answering_commands() -> Iterator[None]:
    path, greeting = socket_path(), f"{fingerprint()}\n".encode()

    class Command(StreamRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError):
                self.wfile.write(greeting)
                for line in self.rfile:
                    self.wfile.write(f"{json.dumps(_answer(line))}\n".encode())

        def finish(self) -> None:
            connections.close_all()
            super().finish()

    with ThreadingUnixStreamServer(str(path), Command, bind_and_activate=False) as server:
        server.daemon_threads = True
        try:
            path.unlink(missing_ok=True)
            server.server_bind()
            path.chmod(0o600)  # Before it listens, since whoever connects is an administrator.
            server.server_activate()
        except OSError as error:  # A socket's path can have only about 100 bytes.
            log.info("Local commands will start more slowly, as %s cannot be made: %s", path, error)
        else:
            Thread(target=server.serve_forever, args=(None,), daemon=True).start()
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _answer(line: bytes) -> tuple[int, str]:
    from schedapp.cli.client import in_process

    try:
        status, content = in_process.exchange(*json.loads(line))
    except Failure as failure:
        return 503, json.dumps({"detail": str(failure), "problems": []})
    return status, b"".join(content).decode()
