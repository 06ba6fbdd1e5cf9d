"""The dashboard under a path of somebody else's site. test_public_address.py does the same with a real server."""

import html
import re
from collections import Counter
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.urls import resolve, reverse, set_script_prefix
from playwright.sync_api import expect

from schedapp.templatetags import schedapp_tags
from tests.support.people import PASSWORD
from tests.web.everything import filled, one_of_everything, patterns

pytestmark = pytest.mark.once

PREFIX = "/tools/cron"
ADDRESSES = re.compile(r'\b(?:href|src|action|formaction|hx-(?:get|post))="([^"#]+)|name="next" value="([^"]+)')
ANY_PATH = re.compile(r'(?<!value)(?<!placeholder)="(/[^"]*)"')


@pytest.fixture
def prefixed(settings):
    """The settings that follow from a SCHEDAPP_PUBLIC_URL with a path."""
    settings.FORCE_SCRIPT_NAME, settings.STATIC_URL = PREFIX, f"{PREFIX}/static/"
    set_script_prefix(PREFIX)  # The test client leaves out this step of a real request.
    schedapp_tags.icon.cache_clear()
    schedapp_tags.state.cache_clear()
    yield
    set_script_prefix("/")
    schedapp_tags.icon.cache_clear()
    schedapp_tags.state.cache_clear()


def test_no_link_form_or_redirect_leaves_the_prefix(prefixed, world, user_with, webhook, pages):
    site, browser = one_of_everything(world, user_with("viewer"), webhook), pages()
    routes = [PREFIX + filled(pattern, site) for pattern, _ in patterns() if not pattern.startswith("/api/")]
    waiting, shapes, found = [*routes, f"{PREFIX}/api/v1/docs"], Counter(), set()
    for url in waiting:
        parts = urlsplit(url)
        if not parts.path.startswith(f"{PREFIX}/") or parts.path.startswith(f"{PREFIX}/static/"):
            continue
        shape = (resolve(parts.path.removeprefix(PREFIX)).route, *sorted(parse_qs(parts.query)))
        shapes[shape] += 1
        if shapes[shape] > 1:
            continue
        response = browser.get(url)
        assert response.status_code != 404 or url in routes, url
        links = [response["Location"]] if "Location" in response else []
        if "html" in response.get("Content-Type", ""):
            links += [link or back for link, back in ADDRESSES.findall(response.text)] + ANY_PATH.findall(response.text)
        links = [urljoin(url, html.unescape(link)) for link in links]
        waiting += links
        found |= {(url, link) for link in links}
    for url in sorted(routes, key=lambda url: url.endswith(("/delete/", "/logout/"))):
        if "Location" in (response := browser.post(url)):
            found.add((url, urljoin(url, response["Location"])))
    assert len(shapes) > 100
    assert sorted((page, link) for page, link in found if not link.startswith(f"{PREFIX}/")) == []


@pytest.mark.parametrize("sent", [PREFIX, ""])
def test_the_proxy_may_pass_the_prefix_on_or_remove_it(prefixed, sent, client, pages, api):
    assert client.get(f"{sent}/runs/")["Location"] == f"{PREFIX}/login/?next={PREFIX}/runs/"
    assert pages().get(f"{sent}/runs")["Location"] == f"{PREFIX}/runs/"
    assert f'href="{PREFIX}/runs/" aria-current="page"' in " ".join(pages().get(f"{sent}/runs/").text.split())
    assert f"{PREFIX}/api/v1/me" in api().get(f"{sent}/api/v1/openapi.json").json()["paths"]
    assert "The API has no" in api().get(f"{sent}/api/v1/nothing").json()["detail"]


def test_signing_in_leads_to_no_other_site_on_the_host(prefixed, client, user_with):
    form = {"username": user_with("viewer").username, "password": PASSWORD, "next": f"{PREFIX}-other/"}
    assert client.post(reverse("schedapp:login"), form)["Location"] == f"{PREFIX}/"


def test_a_browser_asks_for_nothing_outside_the_prefix(live_server, prefixed, world, user_with, webhook, page):
    site, root, asked = one_of_everything(world, user_with("viewer"), webhook), live_server.url + PREFIX, set()
    page.on("response", lambda response: asked.add((response.url, response.status)))
    page.goto(f"{root}/triggers/", wait_until="networkidle")
    page.fill("[name=username]", user_with("admin").username)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.get_by_role("switch").click()
    expect(page.get_by_text("Paused job/t.")).to_be_visible()
    page.goto(f"{root}/triggers/{site['trigger'][1]}/edit/")
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("textbox").first.fill("renamed")
    page.goto(f"{root}/api/v1/docs")
    expect(page.locator("#operations-tag-alerts")).to_be_visible()
    page.goto("about:blank")
    assert [cookie["path"] for cookie in page.context.cookies() if cookie["name"] == "schedapp_zone"] == [f"{PREFIX}/"]
    strays = [(url, status) for url, status in asked if status >= 400 or not url.startswith((f"{root}/", "data:"))]
    assert strays == []
