"""Walks the URLconf, so that axe-core looks at a new page without anybody listing it here."""

import re

import pytest
from playwright.sync_api import expect

from schedapp.engine.accounts.first_admin import setup_path
from schedapp.engine.accounts.passwords import password_path
from tests.support.external import Reporter
from tests.support.planning import add_worker
from tests.web.everything import filled, one_of_everything, patterns

# Any other route must give a whole page or refuse GET, so none can be passed over by a redirect or a 404.
# The API's reference has a test of its own.
NOT_WALKED = re.compile(
    r"/(api/v1/.*|healthz|ping/.*|htmx.js|frame/|audit/recent/|attempts/.*|feeds/.*\.ics|login/oidc/callback/"
    r"|triggers/[^/]*/estimate/|jobs/[^/]*/trends/|admin/(login|jsi18n)/|admin/schedapp/run/(add|.*/delete)/)"
)


@pytest.mark.filterwarnings("ignore:.*imghdr")
@pytest.mark.long
def test_every_page_is_accessible_and_fits_a_phone(
    live_server, world, user_with, webhook, pages, sign_in, page, faults_of
):
    def visit(path):
        assert page.goto(live_server.url + path).ok, path
        assert page.url == live_server.url + path
        expect(page.locator(".htmx-request[hx-trigger=load]")).to_have_count(0)
        return faults_of(path.replace("/", "_"))

    faults = visit(setup_path())
    site = one_of_everything(world, user_with("viewer"), webhook)
    add_worker(world.now, slots=4)
    sign_in(live_server)
    paths = {pattern: filled(pattern, site) for pattern, _ in patterns() if not NOT_WALKED.fullmatch(pattern)}
    Reporter(world, {"name": "elsewhere"}, connected=False, cron="0 2 * * *")
    paths["/jobs/elsewhere/"] = "/jobs/elsewhere/"
    paths["/password/"] = password_path(user_with("viewer"))
    del paths["/setup/"]
    client, by_templates = pages(), {}
    for path in paths.values():
        if (response := client.get(path)).status_code != 405:
            assert response.status_code == 200, path
            # Axe is slow, so pages that are made of the very same templates get one look between them.
            by_templates.setdefault(frozenset(template.name for template in response.templates), path)
    assert {"/", "/calendar/", "/admin/"} < set(by_templates.values())
    for path in by_templates.values():
        faults += visit(path)
    assert not faults, "\n".join(faults)


def test_the_api_reference_follows_the_theme_and_an_open_operation_is_accessible(live_server, sign_in, inspect):
    page = sign_in(live_server, "viewer")
    page.goto(f"{live_server.url}/api/v1/docs")
    page.locator("#operations-tag-alerts + * .opblock-put .opblock-summary-control").click()
    # This group has an operation of each method. The many others, and the many schemas, would only slow axe.
    others = ".opblock-tag-section:not(:has(#operations-tag-alerts)), .models .json-schema-2020-12:nth-child(n + 3)"
    page.locator(others).evaluate_all("parts => parts.forEach((part) => part.remove())")
    expect(page.get_by_text("Request body")).to_be_visible()
    inspect("api-operation")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
