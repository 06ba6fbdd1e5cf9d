"""A real server as a TLS proxy reaches it, with and without OpenID Connect."""

import json
import re
import subprocess
import sys
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
import pytest

from tests.support.people import PASSWORD
from tests.support.servers import free_port

PUBLIC = "https://jobs.example.com"


class Visitor:
    """A browser and the proxy in front of the server, in one. Everything goes to loopback."""

    def __init__(self, port, address="192.0.2.1", prefix=""):
        self.prefix = prefix
        self.server, self.cookies = f"http://127.0.0.1:{port}", SimpleCookie()
        self.headers = {"Host": "jobs.example.com", "X-Forwarded-Proto": "https", "X-Forwarded-For": address}

    def send(self, place, form=None, **headers):
        cookies = "; ".join(f"{name}={cookie.value}" for name, cookie in self.cookies.items())
        headers = self.headers | {"Cookie": cookies or "none=", "Origin": PUBLIC} | headers
        url = self.server + place.removeprefix(PUBLIC)
        reply = httpx.request("POST" if form else "GET", url, data=form, headers=headers, timeout=60, trust_env=False)
        for cookie in reply.headers.get_list("Set-Cookie"):
            self.cookies.load(cookie)
        return reply

    def submit(self, place, headers=None, **form):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.send(f"{self.prefix}/login/").text)[1]
        return self.send(place, form | {"csrfmiddlewaretoken": token}, **headers or {})


def serve(installation, prefix="", **env):
    installation.env |= {"SCHEDAPP_PUBLIC_URL": f"HTTPS://Jobs.Example.com:443{prefix}/", **env}
    process = installation.serve("web", "--port", port := free_port())
    assert f"schedapp is at {PUBLIC}{prefix}/" in process.log.read_text()
    return port


def test_one_setting_makes_hosts_forms_and_cookies_right(installation):
    port = serve(installation)
    installation.cli("users", "create", "admin", "--role", "admin", "--password-stdin", input=PASSWORD + "\r\n")
    visitor, good = Visitor(port), {"username": "admin", "password": PASSWORD}
    assert visitor.send("/login/", Host="other.example.com").status_code == 400
    assert (
        visitor.send("/healthz", Host="10.0.0.7", **{"X-Forwarded-Proto": "http"}).text == "no scheduler is ticking\n"
    )
    assert visitor.send("/runs/", **{"X-Forwarded-Proto": "http"}).headers["Location"] == f"{PUBLIC}/runs/"
    assert visitor.submit("/login/", {"Origin": "https://other.example.com"}, **good).status_code == 403

    guesser = Visitor(port, "192.0.2.66")
    assert [guesser.submit("/login/", username="admin", password="x").status_code for _ in range(5)][-1] == 429
    assert visitor.submit("/login/", **good).status_code == 302
    assert all(cookie["secure"] for cookie in visitor.cookies.values())
    assert "max-age" in visitor.send("/account/").headers["Strict-Transport-Security"]

    check = [sys.executable, Path(__file__).parents[2] / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    assert (
        "no issues (0 silenced)" in subprocess.run(check, env=installation.env, capture_output=True, text=True).stdout
    )


@pytest.mark.once
def test_everything_works_under_a_path_that_is_also_a_pages(installation, oidc_provider):
    port = serve(installation, "/jobs", SCHEDAPP_OIDC_DEFAULT_ROLE="viewer", **oidc_provider.variables)
    visitor = Visitor(port, prefix="/jobs")
    assert visitor.send("/jobs").headers["Location"] == "/jobs/"
    assert visitor.send("/jobs/runs/", **{"X-Forwarded-Proto": "http"}).headers["Location"] == f"{PUBLIC}/jobs/runs/"
    oidc_provider.claims = {"email": "on-call@example.com", "email_verified": True, "sub": "1"}
    at_provider = visitor.submit("/jobs/login/oidc/").headers["Location"]
    back = httpx.get(at_provider, trust_env=False, timeout=60).headers["Location"]
    assert back.startswith(f"{PUBLIC}/jobs/login/oidc/callback/?")
    assert visitor.send(back).headers["Location"] == "/jobs/"
    assert {cookie["path"] for cookie in visitor.cookies.values()} == {"/jobs"}

    overview = visitor.send("/jobs/")
    assert "<title>Overview" in overview.text
    assert "Strict-Transport-Security" not in overview.headers
    assert "<title>Jobs" in visitor.send("/jobs/jobs/").text
    assert "<title>Jobs" in visitor.send("/jobs/", **{"X-Forwarded-Prefix": "/jobs"}).text
    stylesheet = re.search(r'href="/jobs(/static/[^"]+\.css)"', overview.text)[1]
    for sent in ("/jobs", ""):
        assert visitor.send(sent + stylesheet).status_code == 200
        assert visitor.send(f"{sent}/healthz").text == "no scheduler is ticking\n"
    made = visitor.send(visitor.submit("/jobs/feeds/", name="All").headers["Location"])
    feed = re.search(rf"{PUBLIC}/jobs/feeds/[\w-]+\.ics", made.text)[0]
    assert Visitor(port).send(feed).text.startswith("BEGIN:VCALENDAR")

    assert f"{PUBLIC}/jobs/password/?token=" in installation.cli("users", "invite", "bot", "--role", "viewer").stdout
    token = installation.cli("tokens", "create", "bot").stdout.strip()
    installation.env |= {"SCHEDAPP_URL": f"http://127.0.0.1:{port}/jobs/", "SCHEDAPP_TOKEN": token}
    assert "All" not in installation.cli("feeds", "list").stdout
    installation.cli("feeds", "create", "Mine")
    assert "Mine" in installation.cli("feeds", "list").stdout


def single_sign_on(port, provider, **claims):
    claims = {"email": "on-call@example.com", "email_verified": True, "sub": "1"} | claims
    provider.claims = {name: value for name, value in claims.items() if value is not None}
    visitor = Visitor(port)
    at_provider = visitor.submit("/login/oidc/", next="/account/").headers["Location"]
    assert at_provider.startswith(provider.issuer)
    back = httpx.get(at_provider, trust_env=False, timeout=60).headers["Location"]
    assert back.startswith(f"{PUBLIC}/login/oidc/callback/?")
    assert Visitor(port).send(back).status_code == 400  # It is good only in the browser that began it.
    reply = visitor.send(back)
    account = visitor.send("/account/")
    assert (reply.headers.get("Location") == "/account/") == (account.status_code == 200)
    return re.search(r"Signed in as (\S+, with \w+ \w+)", account.text)[1] if reply.is_redirect else reply.status_code


def test_openid_connect_admits_only_those_who_were_invited(installation, oidc_provider):
    port, provider = serve(installation, **oidc_provider.variables), oidc_provider
    assert single_sign_on(port, provider) == 403
    installation.cli("users", "invite", "on-call", "--role", "operator", "--email", "On-Call@example.com")
    assert single_sign_on(port, provider, email_verified=False) == 403
    for provider.spoiled in ({"aud": "other"}, {"iss": "https://example.com"}, {"exp": 1}, {"sub": "2"}):
        assert single_sign_on(port, provider) == 400
    provider.spoiled = {}
    assert single_sign_on(port, provider) == "on-call, with the operator"
    assert single_sign_on(port, provider, email="renamed@example.com") == "on-call, with the operator"
    assert single_sign_on(port, provider, sub="a later holder of the address") == 403
    installation.cli("users", "disable", "on-call")
    assert single_sign_on(port, provider) == 403
    provider.shutdown()
    provider.server_close()
    assert "did not confirm" in Visitor(port).submit("/login/oidc/").text


@pytest.mark.once
def test_a_default_role_admits_anybody_whom_the_provider_knows(installation, oidc_provider):
    port = serve(installation, SCHEDAPP_OIDC_DEFAULT_ROLE="Viewer", **oidc_provider.variables)
    assert single_sign_on(port, oidc_provider) == "on-call@example.com, with the viewer"
    assert single_sign_on(port, oidc_provider, sub="2") == 403


@pytest.mark.once
def test_memberships_follow_the_providers_groups(installation, oidc_provider):
    def members():
        return json.loads(installation.cli("teams", "list", "--json").stdout)[0]["members"]

    claim = {"SCHEDAPP_OIDC_GROUPS_CLAIM": "roles", "SCHEDAPP_OIDC_EXTRA_SCOPES": "roles"}
    port = serve(installation, **claim, **oidc_provider.variables)
    assert "roles" in dict(parse_qsl(Visitor(port).submit("/login/oidc/").headers["Location"]))["scope"].split()
    installation.cli("teams", "create", "data")
    installation.cli("teams", "grant", "data", "--group", "analysts", "--role", "operator")
    assert single_sign_on(port, oidc_provider, roles=["sales"], groups=["analysts"]) == 403
    assert single_sign_on(port, oidc_provider, roles="analysts") == "on-call@example.com, with no role"
    assert members() == [{"user": "on-call@example.com", "role": "operator", "from_provider": True}]
    assert single_sign_on(port, oidc_provider) == "on-call@example.com, with no role"
    assert members() == []


@pytest.mark.once
def test_the_id_token_can_vouch_for_the_address_in_the_user_info(installation, oidc_provider):
    port = serve(installation, SCHEDAPP_OIDC_DEFAULT_ROLE="viewer", **oidc_provider.variables)
    for oidc_provider.spoiled in ({}, {"email_verified": False}, {"email_verified": True, "email": "b@example.com"}):
        assert single_sign_on(port, oidc_provider, email_verified=None) == 403
    oidc_provider.spoiled = {"email_verified": True}
    assert single_sign_on(port, oidc_provider, email_verified=None) == "on-call@example.com, with the viewer"


@pytest.mark.parametrize("place", ["/login/oidc/", "/login/oidc/callback/"])
def test_without_a_provider_there_is_no_single_sign_on(client, db, place):
    assert 404 in (client.get(place).status_code, client.post(place).status_code)
    assert "single sign-on" not in client.get("/login/").text
