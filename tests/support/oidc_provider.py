"""A small OpenID Connect provider on loopback: discovery, the code flow with PKCE, signed ID tokens and user info."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

CLIENT_ID, CLIENT_SECRET = "schedapp", "the-clients-secret"


class Provider(ThreadingHTTPServer):
    """Whoever comes to sign in is `claims`; `spoiled` is laid over the ID token alone."""

    def __init__(self):
        from cryptography.hazmat.primitives.asymmetric import rsa

        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer, self.key = f"http://127.0.0.1:{self.server_port}", rsa.generate_private_key(65537, 2048)
        self.claims, self.spoiled, self.grants = {}, {}, {}

    @property
    def variables(self):
        values = {"ISSUER": self.issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}
        return {f"SCHEDAPP_OIDC_{name}": value for name, value in values.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        import jwt

        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/authorize":
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
            self.server.grants[code] = asked
            self.send_response(302)
            self.send_header(
                "Location", f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            )
            self.end_headers()
        elif url.path == "/userinfo":
            self.answer(self.server.claims)
        elif url.path == "/keys":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(self.server.key.public_key(), as_dict=True)
            self.answer({"keys": [key | {"kid": "1"}]})
        else:
            places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            places["userinfo_endpoint"] = "userinfo"
            self.answer({"issuer": issuer} | {name: f"{issuer}/{place}" for name, place in places.items()})

    def do_POST(self):
        import jwt

        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.grants.pop(sent["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        expected = (asked.get("code_challenge"), asked.get("redirect_uri"), CLIENT_SECRET)
        if (proof, sent["redirect_uri"], sent["client_secret"]) != expected:
            self.answer({"error": "invalid_grant"}, 400)
            return
        now = int(time.time())
        claims = {"iss": self.server.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 600, **self.server.claims}
        token = jwt.encode(claims | self.server.spoiled, self.server.key, "RS256", {"kid": "1"})
        self.answer({"access_token": "opaque", "token_type": "Bearer", "id_token": token})

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def oidc_provider():
    pytest.importorskip("allauth", reason="the oidc extra is not installed")
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
