import os
import re
from pathlib import Path
from urllib.request import getproxies_environment

import pytest
from django.core.exceptions import ImproperlyConfigured

from schedapp import environment

ROOT = Path(__file__).parents[1]
OIDC = {"OIDC_ISSUER": "https://example.com", "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "private"}


@pytest.mark.parametrize(
    ("read", "variables"),
    [
        *[
            (environment.public_url, {"PUBLIC_URL": url})
            for url in ("jobs.example.com", "https://", "https://a:b", "https://*.a.com")
        ],
        *[
            (environment.public_url, {"PUBLIC_URL": f"https://example.com{path}"})
            for path in ("//private", "/a/../private", "/private jobs", "/private%2F", "/?private")
        ],
        *[
            (environment.database, {"DATABASE_URL": url})
            for url in ("mysql://u:private@h/d", "postgres://u:private/x@h/d", "postgres://h", "sqlite://", "jobs.db")
        ],
        (environment.heartbeat_url, {"HEARTBEAT_URL": "example.com/private"}),
        (environment.broker_url, {"BROKER_URL": "localhost:6379"}),
        (environment.oidc, OIDC | {"OIDC_CLIENT_ID": ""}),
        (environment.oidc, OIDC | {"OIDC_ISSUER": "http://example.com"}),
    ],
)
def test_a_bad_variable_is_named_and_its_value_is_not_repeated(monkeypatch, read, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SCHEDAPP_{name}", value)
    [bad] = [name for name, value in variables.items() if OIDC.get(name) != value]
    with pytest.raises(ImproperlyConfigured, match=f"SCHEDAPP_{bad}") as refusal:
        read()
    assert "private" not in str(refusal.value)


def test_the_command_says_so_in_one_line(installation):
    done = installation.cli("users", "list", status=1, env={"SCHEDAPP_LOG_FORMAT": "jsno", "SCHEDAPP_PUBLIK_URL": "x"})
    assert done.stderr.splitlines() == [
        "SCHEDAPP_PUBLIK_URL is not a setting; did you mean SCHEDAPP_PUBLIC_URL?",
        "Cannot start: SCHEDAPP_LOG_FORMAT must be one of: text, json; did you mean 'json'?",
    ]


def test_the_docs_list_exactly_the_known_variables():
    listed = re.findall(r"^\| `(SCHEDAPP_\w+)`", (ROOT / "docs/reference/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(environment.KNOWN)


@pytest.mark.parametrize(
    ("platform", "variables", "proxies"),
    [("darwin", {}, {"no": "localhost"}), ("darwin", {"NO_PROXY": "own"}, {"no": "own"}), ("linux", {}, {})],
)
def test_on_macos_urllib_finds_a_variable_and_so_never_asks_the_system(monkeypatch, platform, variables, proxies):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        patch.setattr(os, "environ", dict(variables))
        environment.avoid_system_proxies()
        assert getproxies_environment() == proxies
