"""A webhook that prints each alert it receives. Usage: python3 receiver.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"\nALERT: {alert['title']}\n{alert['message']}", flush=True)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """Leave out the access log, so that only alerts are printed."""


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
