"""Walks the URLconf, so a new page or route is checked without anybody listing it here."""

import html
import re
from collections import Counter
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.db import transaction
from django.http import HttpResponse
from django.test import Client
from django.urls import Resolver404, include, path, resolve
from ninja.constants import NOT_SET

from schedapp.api import routes as api_routes
from schedapp.engine.access import ROLES, Role
from schedapp.models import sql
from schedapp.web.middleware.stack import as_page
from tests.web.everything import MARKUP, filled, one_of_everything, patterns

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PUBLIC = re.compile(r"/(logout/|setup/|password/|login/.*|feeds/.*\.ics)")
FOR_ADMINISTRATORS = re.compile(r"(/api/v1)?/users\b.*")
# A team's editors may use these for that team, and its members may see its page. No role but admin does without one.
FOR_TEAMS = re.compile(r"(/api/v1)?/(secrets|alerts/channels|channels/(?!.*digest)|workers/|teams/<int:pk>/$).*")
# Not GET, and yet they change nothing but what is the viewer's own.
VIEWERS_MAY_SEND = re.compile(r"/api/v1/(tokens/.*|feeds.*|.*/plan|preview.*)")

urlpatterns = [path("unruled/", as_page(lambda request: HttpResponse())), path("", include("schedapp.urls"))]


class Route(NamedTuple):
    pattern: str
    method: str
    role: Role | None  # None: it names no rule.

    @property
    def is_api(self):
        return self.pattern.startswith("/api/") and not self.pattern.startswith("/api/v1/docs")


def routes():
    declared = {}
    for found in iter_modules(api_routes.__path__):
        module = import_module(f"{api_routes.__name__}.{found.name}")
        for place, view in module.router.build().path_operations.items():
            for operation in view.operations:
                role = None if operation.auth_param is NOT_SET else getattr(operation.auth_param, "role", None)
                key = "/api/v1/" + place.lstrip("/").replace("{", "<").replace("}", ">")
                declared.setdefault(key, {}).update(dict.fromkeys(operation.methods, role))
    for pattern, view in dict(patterns()).items():
        if pattern in declared:
            yield from (Route(pattern, method, role) for method, role in declared[pattern].items())
        elif pattern in ("/api/v1/docs", "/api/v1/openapi.json"):
            yield Route(pattern, "GET", Role.VIEWER)
        elif pattern.startswith("/admin/"):
            yield from (Route(pattern, method, admin_rule(pattern, method)) for method in ("GET", "POST"))
        elif pattern not in (
            "/api/v1/",
            "/healthz",
            "/htmx.js",
            "/api/v1/worker/<slug:call>",
            "/hooks/<slug:secret>",
            "/ping/<path:address>",
        ):  # Ninja's root, a 404, and those that read no user.
            yield from (Route(pattern, method, getattr(view, "role", None)) for method in METHODS)


def admin_rule(pattern, method):
    changes = pattern.endswith(("/add/", "/delete/")) or (pattern.endswith("/change/") and method == "POST")
    if changes and "/run/" in pattern:
        return Role.ADMIN + 1  # History is read-only.
    return Role.EDITOR if changes else Role.VIEWER


@pytest.fixture
def site(world, user_with, webhook):
    return one_of_everything(world, user_with("viewer"), webhook)


def content(response):
    return (b"".join(response.streaming_content) if response.streaming else response.content).decode(errors="replace")


def row_counts():
    tables = ("event", "job", "trigger", "run", "pause", "backfill")
    return sql.query("SELECT " + ", ".join(f"(SELECT count(*) FROM schedapp_{table})" for table in tables))


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def roles(*names):
    """Only the administrator's turn is repeated on PostgreSQL, since it reaches every route."""
    return [pytest.param(name, marks=() if name == "admin" else pytest.mark.once) for name in names]


def test_every_route_names_its_role():
    found = list(routes())
    assert len(found) > 200
    assert [route for route in found if route.role is None] == []
    assert [route for route in found if route.role == Role.NOBODY and not PUBLIC.fullmatch(route.pattern)] == []
    assert [route for route in found if FOR_ADMINISTRATORS.fullmatch(route.pattern) and route.role != Role.ADMIN] == []
    writes = [route for route in found if route.is_api and route.method != "GET" and route.role <= Role.VIEWER]
    assert [route for route in writes if not VIEWERS_MAY_SEND.fullmatch(route.pattern)] == []


def test_a_page_without_a_rule_is_refused_even_to_an_administrator(pages, settings):
    settings.ROOT_URLCONF = __name__
    assert pages("admin").get("/unruled/").status_code == 403


@pytest.mark.parametrize("role", roles("nobody", *ROLES))
def test_each_role_gets_exactly_the_routes_that_it_may(role, site, pages, api):
    browser, program = (Client(), Client()) if role == "nobody" else (pages(role), api(role))
    browser.raise_request_exception = program.raise_request_exception = False
    has, faults, cookies = ROLES.get(role, Role.NOBODY), [], browser.cookies.output(attrs=[], header="")
    before = row_counts()
    for route in routes():
        url = filled(route.pattern, site)
        adds_worker = (route.method, route.pattern) == ("POST", "/api/v1/workers")
        needed = Role.ADMIN if adds_worker or FOR_TEAMS.fullmatch(route.pattern) else route.role
        with undone():
            browser.cookies.load(cookies)  # It may have been signed out.
            response = (program if route.is_api else browser).generic(route.method, url, "{}", "application/json")
            is_leak = has < Role.EDITOR and "editors-only" in content(response)
            has_written = before != row_counts()
        status = response.status_code
        if role == "nobody":
            refused = status == 401 if route.is_api else response.get("Location", "").startswith("/login/?next=")
        else:
            # Whose thing it is, is known only once the method and the body have been accepted.
            refused = status == 403 or (route.role <= has < needed and status in (405, 422))
        # A page that shows something to a role may still refuse that role its form.
        may_refuse = not route.is_api and route.method != "GET" and role not in ("nobody", "admin")
        if status == 500 or (has < needed and not refused) or (has >= needed and refused and not may_refuse):
            faults.append(f"{route.method} {url}: {status}")
        if is_leak:
            faults.append(f"{route.method} {url} shows a hidden value")
        if has_written and (refused or route.method == "GET" or has <= Role.VIEWER) and "token" not in url:
            faults.append(f"{route.method} {url} wrote something")
    assert not faults, "\n".join(faults)


def test_a_session_is_no_token_and_a_token_no_session(pages, api):
    assert pages("admin").get("/api/v1/me").status_code == 401
    assert api("admin").get("/users/").status_code == 302


def test_no_page_takes_a_form_from_another_site(site, user_with):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(user_with("admin"))
    forms = [route for route in routes() if route.method == "POST" and not route.is_api]
    assert [route.pattern for route in forms if browser.post(filled(route.pattern, site)).status_code != 403] == []


def test_a_number_too_large_for_the_database_is_no_crash(site, pages):
    browser = pages("admin")
    browser.raise_request_exception = False
    numbered = [route for route in routes() if "<int:" in route.pattern and route.method in ("GET", "POST")]
    urls = [(route.method, filled(re.sub(r"<int:.*?>", "9" * 30, route.pattern), site)) for route in numbered]
    assert [url for method, url in urls if browser.generic(method, url).status_code >= 500] == []


@pytest.mark.parametrize("role", roles("viewer", "operator", "admin"))
@pytest.mark.long
def test_nothing_that_a_role_can_reach_shows_what_it_may_not_read(role, site, pages, api):
    """From every route, then along every link and fragment, a few times for each shape of address."""
    browser, program = pages(role), api(role)
    waiting = [filled(route.pattern, site) for route in routes() if route.method == "GET"]
    seen, shapes, leaks, shown_to_editors = set(), Counter(), [], 0
    for url in waiting:
        if url in seen:
            continue
        seen.add(url)
        parts = urlsplit(url)
        try:
            shape = (resolve(parts.path).route, *sorted(parse_qs(parts.query)))
        except Resolver404:
            continue
        if parts.netloc or shapes[shape] >= 3:
            continue
        shapes[shape] += 1
        response = (program if Route(parts.path, "GET", None).is_api else browser).get(url)
        text = content(response)
        shown_to_editors += "editors-only" in text
        forbidden = ["private-value", "private-path", *(["editors-only"] if ROLES[role] < Role.EDITOR else [])]
        if "html" in response.get("Content-Type", "") or "svg" in response.get("Content-Type", ""):
            forbidden.append(MARKUP)
            links = re.findall(r'(?:href|hx-get)="([^"#]+)', text)
            waiting += [urljoin(url, html.unescape(link)) for link in links]
        leaks += [f"{url} shows {word}" for word in forbidden if word in text]
    assert not leaks, "\n".join(leaks)
    assert role != "admin" or shown_to_editors >= 3
