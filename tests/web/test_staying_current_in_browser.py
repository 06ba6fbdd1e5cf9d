"""A page is current or says how old it is, and only what its reader means again is done again."""

import re

import pytest
from playwright.sync_api import expect

from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Backfill, Run
from tests.support.dashboard import PIPELINE, Printer, started
from tests.support.world import ADMIN, utc

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("shown_world")]


@pytest.fixture
def page(page):
    page.clock.install()
    return page


def test_a_run_carries_on_after_its_cancel_is_dismissed_and_so_does_a_search_of_its_log(world, live_server, sign_in):
    run, page = started(world, PIPELINE), sign_in(live_server, "operator")
    [attempt] = world.claim()
    write = Printer(world, attempt)
    write("error one\nfine\n")
    page.goto(f"{live_server.url}/runs/{run.pk}/?q=error")
    cancel = page.get_by_role("button", name="Cancel run")
    cancel.press("Enter")
    page.keyboard.press("Escape")
    expect(cancel).to_be_focused()
    drawn = cancel.element_handle()
    write("error two\n")
    page.clock.fast_forward(3000)
    expect(page.locator(".line code")).to_have_text(["error one", "error two"])
    drawn.wait_for_element_state("hidden")
    expect(cancel).to_be_focused()


def test_problems_and_a_timed_pause_keep_up(world, live_server, sign_in):
    trigger, page = world.schedule(cron="0 * * * *"), sign_in(live_server, "operator")
    pause_triggers([trigger], ADMIN, world.now, utc("2026-06-01 12:30"))
    page.goto(f"{live_server.url}/triggers/{trigger.pk}/")
    expect(page.get_by_text("It resumes by itself")).to_be_visible()
    world.tick("2026-06-01 12:31")
    page.clock.fast_forward(3000)
    expect(page.get_by_role("button", name="Pause", exact=True)).to_be_visible()
    expect(page.get_by_text("It resumes by itself")).to_have_count(0)
    page.goto(f"{live_server.url}/problems/")
    world.work("2026-06-01 13:00", fail=["main"])
    page.clock.fast_forward(5000)
    expect(page.get_by_text("job/t is failing")).to_be_visible()


def test_a_page_that_is_not_refreshed_says_how_old_it_is(world, live_server, sign_in):
    world.schedule(cron="0 * * * *")
    page = sign_in(live_server, "operator")
    notice = page.locator("#connection")
    page.goto(f"{live_server.url}/triggers/")
    page.locator("[data-select]").check()
    with page.expect_response("**/triggers/") as poll:
        page.clock.fast_forward(5000)
    poll.value.finished()
    page.clock.fast_forward(11_000)
    expect(notice).to_contain_text("Not refreshed while you are using it.")
    page.locator("[data-select]").uncheck()
    page.clock.fast_forward(5000)
    expect(notice).to_be_hidden()
    page.goto(f"{live_server.url}/schedules/")
    page.clock.fast_forward("06:00")
    expect(notice).to_have_text(re.compile(r"This page is 6m.* old"))


def test_start_sends_the_range_as_it_now_stands(world, live_server, sign_in):
    trigger, page = world.schedule(cron="0 6 * * *"), sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/triggers/{trigger.pk}/backfill/?from=2026-05-01&to=2026-05-03&reprocess=none")
    page.get_by_label("Last due time").fill("2026-05-05")
    page.get_by_role("button", name="Start 3 runs").click()
    expect(page.get_by_role("button", name="Start 5 runs")).to_be_visible()
    assert not Backfill.objects.exists()


def test_a_second_click_does_nothing_but_pressing_again_after_the_answer_does(world, live_server, sign_in):
    world.schedule(cron="0 6 * * *")
    page = sign_in(live_server, "operator")
    page.goto(f"{live_server.url}/triggers/")
    switch = page.get_by_role("switch")
    for is_on in (False, True, False):
        switch.click()
        expect(switch).to_be_checked(checked=is_on)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    page.goto(f"{live_server.url}/jobs/job/run/")
    assert not world.trigger().active
    for _ in range(2):
        page.get_by_role("button", name="Start the run").click()
        page.wait_for_url("**/runs/*/")
        page.go_back()
    assert Run.objects.count() == 2
