"""An outsider finds none of a team's private text. The routes come from the URLconf, so a new one is walked too."""

import html
import inspect
import re
from collections import defaultdict
from itertools import islice
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.test import Client
from django.urls import Resolver404, resolve

from schedapp.alerts.digest import digest_for
from schedapp.api.root import api
from schedapp.engine.access import SYSTEM
from schedapp.engine.accounts.feeds import create_feed
from schedapp.models import Alert, Channel
from schedapp.models.scope import EVERYTHING
from tests.teams import planted
from tests.teams.addresses import addresses, things
from tests.teams.planted import MARK, OURS, marks_in, person, plant
from tests.web.test_every_route import content, routes

PLANTED = set(MARK.findall(inspect.getsource(planted)))
LINK = re.compile(r'(?:href|hx-get|data-[a-z-]*url)="([^"#]+)')


def walk(who, secrets, thorough=True, until=None):
    """Return the addresses at which each mark is found, and everything that was read.

    Unless it is `thorough`, each page is read for one thing only. It ends early once the marks in `until` are found.
    """
    known, found, read = things(), defaultdict(list), {}
    waiting = [
        (address, who.client_for(route))
        for route in sorted(routes(), key=lambda route: not route.is_api)
        if route.method == "GET"
        for address in islice(addresses(route.pattern, known), None if thorough or route.is_api else 1)
    ]
    sorts = set()
    for address, client in waiting:
        response = client.get(address)
        text = content(response)
        read[address] = text if response.status_code == 200 else ""
        for mark in marks_in(text, secrets):
            if mark not in address:
                found[mark].append(address)
        if until and until <= found.keys():
            break
        for link in LINK.findall(text) if thorough else ():
            link = urlsplit(urljoin(address, html.unescape(link)))
            if link.query and not link.netloc and (sort := sort_of(link)) and sort not in sorts:
                sorts.add(sort)
                waiting.append((f"{link.path}?{link.query}", who.browser))
    return found, read


def sort_of(link):
    """One link is followed for each page and each parameter that no earlier link to it had."""
    try:
        return resolve(link.path).view_name, max(parse_qs(link.query), default="")
    except Resolver404:
        return None


def searches():
    """Yield each address that takes text to look for, ready for that text."""
    yield from (f"/{page}?q=" for page in ("search/", "jobs/", "triggers/", "runs/"))
    yield from (f"/admin/schedapp/{model}/?q=" for model in ("job", "trigger", "run", "schedule"))
    yield "/audit/?subject="
    for path, methods in api.get_openapi_schema(path_prefix="/api/v1/")["paths"].items():
        for parameter in methods.get("get", {}).get("parameters", ()):
            if "{" not in path and parameter["name"] in ("q", "search", "subject"):
                yield f"{path}?{parameter['name']}="


def test_an_outsider_finds_none_of_the_text_that_a_member_finds(world, webhook, django_user_model):
    secrets = plant(world, "data", webhook)
    outsider = person(django_user_model, "outsider", "editor", ops="editor")
    found, read = walk(outsider, secrets)
    assert dict(found) == {}
    # What is shared is still there.
    for address in ("/jobs/", "/triggers/", "/runs/", "/api/v1/jobs", "/api/v1/runs", "/api/v1/metrics"):
        assert "payroll" in read[address], address
    assert "0 * * * *" in read["/api/v1/jobs/payroll/triggers/t"] + read["/api/v1/schedules"]
    assert "payroll" not in read["/api/v1/export"].replace('"jobs": ["payroll"]', "").replace('"job": "payroll"', "")

    for address in searches():
        client = outsider.program if address.startswith("/api/") else outsider.browser
        for word in ("zqcommand", "zqreason", "zqtriggerinput"):
            hit, miss = (content(client.get(address + text)) for text in (word, "zqnowhere"))
            assert [hit.count(name) for name in OURS] == [miss.count(name) for name in OURS], address

    feed = content(Client().get(urlsplit(create_feed("all", EVERYTHING, SYSTEM, world.now)[1]).path))
    assert "payroll" in feed
    assert not marks_in(feed)

    told = defaultdict(str, {each.name: digest_for(each, world.now).body for each in Channel.objects.all()})
    for alert in Alert.objects.all():
        told[alert.channel] += f"{alert.title} {alert.body}"
    assert "zqreason" in told["marked"]
    assert "payroll" in told["others"], "its own jobs are late because of that one"
    assert not MARK.search(told["others"] + told["shared"])

    found, _ = walk(person(django_user_model, "member", "none", data="editor"), secrets, until={*PLANTED, *secrets})
    assert {*PLANTED, *secrets} - found.keys() == set()


@pytest.mark.once
def test_a_user_without_a_role_finds_nothing_of_the_jobs_of_no_team(world, webhook, django_user_model):
    secrets = plant(world, None, webhook)
    found, read = walk(person(django_user_model, "outsider", "none", ops="editor"), secrets, thorough=False)
    assert dict(found) == {}
    assert all("payroll" in read[address] for address in ("/jobs/", "/triggers/", "/runs/", "/api/v1/jobs"))
