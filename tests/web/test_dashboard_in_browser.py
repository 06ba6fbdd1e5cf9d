import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from schedapp.engine.definitions.demo import load_demo
from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Run, Trigger
from tests.support.world import ADMIN, World

POLL = "element => htmx.ajax('GET', element.getAttribute('hx-get'), {source: element})"


@pytest.fixture
def demo(live_server):
    """The demo after a few minutes, with failures, a pause and runs under way."""
    world = World((datetime.now(UTC) - timedelta(minutes=4)).isoformat())
    load_demo(ADMIN, world.now)
    world.work(fail={"main"})
    world.work("+1m")
    pause_triggers([world.trigger("sales-digest", "weekdays")], ADMIN, world.now)
    world.tick("+1m")
    world.claim(2)
    return world


def test_a_newcomer_loads_the_demo_watches_it_run_and_removes_it(installation, sign_in):
    installation.up()
    page = sign_in(installation)
    expect(page.get_by_label("Display zone: Europe/London")).to_be_visible()
    expect(page.locator("#health")).to_have_text("Scheduler running")
    page.get_by_role("button", name="Load the demo").click()
    expect(page.locator(".lane a.is-running").first).to_be_visible()
    expect(page.get_by_text("partner-feed-import/regular is failing")).to_be_visible()
    expect(page.locator("#counts")).to_contain_text("failing")
    expect(page.locator(".lane a.is-succeeded").first).to_be_visible()
    page.get_by_role("button", name="Remove the demo").click()
    expect(page.get_by_text("Nothing is scheduled yet")).to_be_visible()


def test_the_list_acts_in_place_and_on_a_selection(live_server, demo, sign_in):
    page = sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/triggers/?q=ledger")
    switch = page.get_by_role("switch", name="ledger-close/nightly")
    switch.press("Space")
    expect(switch).not_to_be_checked()
    expect(switch).to_be_focused()
    expect(page.locator("#chips")).to_contain_text("Paused1")
    page.get_by_role("button", name="Run now: ledger-close/nightly").click()
    expect(page.get_by_role("status")).to_contain_text("Started ledger-close/nightly.")
    assert page.url.endswith("/triggers/?q=ledger")

    page.goto(f"{live_server.url}/triggers/?q=exchange")
    page.get_by_label("Select all on this page").check()
    page.locator("#bulk").get_by_role("button", name="Run now").click()
    page.get_by_role("dialog").get_by_role("button", name="Go back").click()
    page.locator("#bulk").get_by_role("button", name="Run now").click()
    page.get_by_role("dialog").get_by_role("button", name="Run now").click()
    expect(page.get_by_role("status")).to_contain_text("Started 2 runs.")
    assert Run.objects.filter(created_by="operator").count() == 3


def test_a_switch_asks_before_a_large_catch_up(live_server, sign_in):
    World().schedule(cron="0 * * * *", start="2026-05-01", missed="all", auto_activate=False)
    page = sign_in(live_server)
    page.goto(f"{live_server.url}/triggers/")
    page.get_by_role("switch").click()
    page.get_by_role("button", name="Activate and start the runs").click()
    expect(page.get_by_role("switch")).to_be_checked()
    assert Trigger.objects.get().active


def test_a_poll_never_replaces_what_is_in_use_and_rests_in_a_hidden_tab(live_server, demo, sign_in):
    page = sign_in(live_server)
    live, field = page.locator("#live"), page.get_by_label("Filter the timeline")
    field.press_sequentially("led")
    live.evaluate(POLL)
    expect(field).to_have_value("led")
    field.blur()
    expect(field).to_have_value("")

    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    sent = """async () => {
        let sent = false;
        document.addEventListener('htmx:beforeSend', () => (sent = true));
        await htmx.ajax('GET', '/', {source: '#live'});
        return sent;
    }"""
    assert not page.evaluate(sent)


def test_a_poll_that_comes_in_the_middle_of_a_click_does_not_lose_it(live_server, demo, sign_in):
    page = sign_in(live_server)
    page.goto(f"{live_server.url}/triggers/")
    box = page.get_by_label("Select all on this page")
    box.hover()
    page.mouse.down()
    page.locator("[hx-trigger*=every]", has=box).evaluate(POLL)
    page.mouse.up()
    assert box.is_checked()


def test_a_lost_connection_is_announced_until_it_is_back(live_server, demo, sign_in):
    page = sign_in(live_server)
    page.context.set_offline(True)
    expect(page.locator("#connection")).to_have_text(re.compile(r"Connection lost\. This page is \d+s old\."))
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_be_hidden()


def test_the_keyboard_reaches_search_marks_and_the_zone_picker(live_server, demo, sign_in):
    page = sign_in(live_server)
    page.get_by_role("link", name="queue-heartbeat", exact=True).focus()
    for key in ("Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator("#tooltip")).to_contain_text("Planned by frequent")
    page.get_by_label("Display zone").press("Enter")
    page.get_by_label("Show times in").fill("Asia/Tokyo")
    page.keyboard.press("Enter")
    expect(page.locator(".panel-head").first).to_contain_text("JST")
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("ledger\n")
    expect(page.get_by_role("link", name="ledger-close / nightly")).to_be_visible()


def test_a_busy_overview_a_search_and_an_error_are_accessible(live_server, demo, sign_in, inspect):
    page = sign_in(live_server)
    for name, path in {"overview": "/", "search": "/search/?q=e", "not-found": "/nowhere/"}.items():
        page.goto(live_server.url + path)
        inspect(name)


def test_a_jobs_charts_and_their_table_are_accessible(live_server, demo, sign_in, inspect):
    page = sign_in(live_server)
    page.goto(f"{live_server.url}/jobs/ledger-close/")
    page.get_by_text("The figures for each day").click()
    expect(page.get_by_role("img", name="by day")).to_have_count(4)
    inspect("job-charts")
