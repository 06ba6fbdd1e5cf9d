"""Reads the SCHEDAPP_ variables for the settings. A bad one is refused by name, and its value is never repeated."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured

from schedapp.spec.problems import did_you_mean
from schedapp.timetable.durations import parse_duration

Values = Mapping[str, str]

KNOWN = [
    f"SCHEDAPP_{name}"
    for name in (
        "HOME",
        "DATABASE_URL",
        "BROKER_URL",
        "PUBLIC_URL",
        "SECRET_KEY",
        "LOG_FORMAT",
        "URL",
        "TOKEN",
        "HEARTBEAT_URL",
        "CONTAINER_ENGINE",
        "GIVE_UP_AFTER",
        "OIDC_ISSUER",
        "OIDC_CLIENT_ID",
        "OIDC_CLIENT_SECRET",
        "OIDC_DEFAULT_ROLE",
        "OIDC_TRUST_EMAIL",
        "OIDC_GROUPS_CLAIM",
        "OIDC_EXTRA_SCOPES",
    )
]
WORKER_TOKEN_PREFIX = "sched_worker_"
_PLAIN_PATH = re.compile(r"(/[\w~-][\w.~-]*)*/*", re.ASCII)  # It is spelled alike in links, cookies and requests.


def text(name: str, values: Values = os.environ) -> str:
    return values.get(name, "").strip()


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    value = text(name).lower() or choices[0]
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be one of: {', '.join(choices)}{did_you_mean(value, list(choices))}")
    return value


def address(name: str, schemes: tuple[str, ...], example: str, values: Values = os.environ) -> SplitResult | None:
    if not (value := text(name, values)):
        return None
    with suppress(ValueError):
        parts = urlsplit(value)
        if parts.scheme in schemes and "://" in value and parts.port != 0:
            return parts
    advice = ". In a password, write / # ? as %2F %23 %3F." if "@" in example else ""
    raise ImproperlyConfigured(f"{name} must be an address such as {example}{advice}")


def public_url(values: Values = os.environ) -> str:
    """Return the address with no final slash, and its host as a browser's `Origin` spells it."""
    name, example = "SCHEDAPP_PUBLIC_URL", "https://jobs.example.com"
    if not (parts := address(name, ("http", "https"), example, values)):
        return ""
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    is_plain_host = parts.hostname and host.isascii() and not set(host) & set("@*, ")
    if not is_plain_host or not _PLAIN_PATH.fullmatch(parts.path) or parts.query or parts.fragment:
        raise ImproperlyConfigured(
            f"{name} must be one host, such as {example}, or a host and a path of letters, digits and - _ . ~"
        )
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


def broker_url(values: Values = os.environ) -> str:
    schemes = ("redis", "rediss", "redis+socket", "amqp", "amqps", "pyamqp")
    address("SCHEDAPP_BROKER_URL", schemes, "redis://HOST:6379/0 or amqp://USER:PASSWORD@HOST:5672//", values)
    return text("SCHEDAPP_BROKER_URL", values)


def heartbeat_url(values: Values = os.environ) -> str:
    address("SCHEDAPP_HEARTBEAT_URL", ("http", "https"), "https://monitor.example.com/ping/ID", values)
    return text("SCHEDAPP_HEARTBEAT_URL", values)


def give_up_after(values: Values = os.environ) -> float | None:
    name = "SCHEDAPP_GIVE_UP_AFTER"
    if not text(name, values):
        return None
    with suppress(ValueError):
        if (seconds := parse_duration(text(name, values))) >= 20:  # Ending a job takes up to half of that.
            return seconds
    raise ImproperlyConfigured(f"{name} must be a duration of at least 20 seconds, such as 15m or 2h")


def database() -> dict[str, Any] | None:
    name, example = "SCHEDAPP_DATABASE_URL", "postgres://USER:PASSWORD@HOST:5432/NAME or sqlite:////path/to/file.db"
    if not (parts := address(name, ("sqlite", "postgres", "postgresql"), example)):
        return None
    import environ

    found: dict[str, Any] = environ.Env.db_url_config(text(name))
    if found.get("NAME") in (None, "", ":memory:"):
        raise ImproperlyConfigured(f"{name} must name a database, as in {example}")
    if parts.scheme != "sqlite":
        _require("psycopg", "postgres", name)
    return found


def oidc() -> dict[str, Any] | None:
    names = {part: f"SCHEDAPP_OIDC_{part.upper()}" for part in ("issuer", "client_id", "client_secret")}
    if not any(map(text, names.values())):
        return None
    if missing := [name for name in names.values() if not text(name)]:
        raise ImproperlyConfigured(f"OpenID Connect also needs {' and '.join(missing)}")
    issuer = address(names["issuer"], ("http", "https"), "https://accounts.example.com")
    # It is TLS that vouches for the provider's answers.
    if issuer and issuer.scheme == "http" and issuer.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured(f"{names['issuer']} must start with https://")
    _require("allauth", "oidc", names["issuer"])
    return {part: text(name) for part, name in names.items()} | {
        "issuer": text(names["issuer"]).rstrip("/"),
        "default_role": choice("SCHEDAPP_OIDC_DEFAULT_ROLE", "none", "viewer", "operator", "editor"),
        "trust_email": choice("SCHEDAPP_OIDC_TRUST_EMAIL", "false", "true") == "true",
        "groups_claim": text("SCHEDAPP_OIDC_GROUPS_CLAIM") or "groups",
        "scopes": ["openid", "profile", "email", *text("SCHEDAPP_OIDC_EXTRA_SCOPES").replace(",", " ").split()],
    }


def avoid_system_proxies() -> None:
    """On macOS, asking the system for its proxies can crash a forked process. urllib asks only if none is set."""
    if sys.platform == "darwin" and not (os.environ.get("no_proxy") or os.environ.get("NO_PROXY")):
        os.environ["no_proxy"] = "localhost"


def warn_of_misspellings() -> None:
    """Warn only of near misses: jobs have SCHEDAPP_ variables of their own, and may well run this program."""
    for name in os.environ:
        if name.startswith("SCHEDAPP_") and name not in KNOWN:
            from difflib import get_close_matches

            if close := get_close_matches(name, KNOWN, n=1, cutoff=0.9):
                print(f"{name} is not a setting; did you mean {close[0]}?", file=sys.stderr)


def _require(module: str, extra: str, name: str) -> None:
    if not find_spec(module):
        raise ImproperlyConfigured(f"{name} needs the {extra} extra: pip install 'schedapp[{extra}]'")
