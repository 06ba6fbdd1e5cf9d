"""A link to a server on loopback that can be cut, as a network is: nothing is refused, and nothing arrives."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Link:
    def __init__(self, url):
        self._port, self._listener = urlsplit(url).port, socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self._is_whole = threading.Event()
        self._is_whole.set()
        self._loses_replies = False
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def cut(self):
        self._is_whole.clear()
        try:
            yield
        finally:
            self._is_whole.set()

    @contextmanager
    def losing_replies(self):
        """Requests arrive, and each connection breaks before its answer does."""
        self._loses_replies = True
        try:
            yield
        finally:
            self._loses_replies = False

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self._listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        self._is_whole.wait()
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            other = {client: server, server: client}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (end := select.select(other, [], [])[0][0]).recv(262_144):
                self._is_whole.wait()
                if self._loses_replies and end is server:
                    return
                other[end].sendall(data)
