"""A chain's pages in Chromium, on a night when it runs late."""

import pytest
from playwright.sync_api import expect

from tests.support.chains import MINUTES, NIGHTLY, Nights
from tests.support.planning import add_worker

AUDIT = """
      - name: audit
        steps: [{name: wait, wait_for: {job: load}}, {name: check, shell: "true", needs: [wait]}]
        triggers: [{name: t, cron: "0 2 * * *"}]
"""


@pytest.mark.once
def test_a_late_chain_is_seen_and_its_pause_is_questioned(live_server, shown_world, sign_in, inspect):
    world = shown_world
    world.set("2027-03-01 12:00").deploy(NIGHTLY + AUDIT)
    nights = Nights(world, MINUTES | {"check": 45})
    nights.play("2027-03-04 12:00")
    nights.play("2027-03-05 03:20", extract=200)
    add_worker(world.now, slots=2)
    page = sign_in(live_server, "editor")
    page.goto(live_server.url)
    expect(page.get_by_text("report/t is unlikely to meet its deadline")).to_be_visible()
    page.goto(f"{live_server.url}/triggers/{world.trigger('report').pk}/")
    expect(page.get_by_text("Expected to be done by 06:10 GMT.")).to_be_visible()
    inspect("chain-trigger")
    page.get_by_role("link", name="See the map").click()
    expect(page.locator(".graph [stroke-dasharray]")).to_have_count(1)
    inspect("chain-map")

    page.goto(f"{live_server.url}/triggers/")
    page.get_by_role("switch", name="extract/t is active").click()
    expect(page.get_by_role("heading", name="Pause extract/t?")).to_be_visible()
    inspect("chain-pause")
    assert world.trigger("extract").active
    page.get_by_role("button", name="Pause anyway").click()
    expect(page.get_by_role("switch", name="extract/t is active")).not_to_be_checked()
