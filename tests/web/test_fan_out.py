"""A fan-out in the pages, the editor and the command line."""

import pytest
from playwright.sync_api import expect

from schedapp.alerts.messages import message_about
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.models.enums import Occasion
from tests.support.dashboard import Printer, words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")
JOB = """
jobs:
  - name: job
    steps:
      - {name: list-files, shell: a}
      - {name: load, for_each: list-files, max_parallel: 100, shell: a}
      - {name: total, needs: load, shell: a}
"""


def loading(world, total=300, until=300):
    """Items 150 and 160 fail."""
    world.deploy(JOB)
    run = world.start()
    world.finish(world.claim(), output=[f"<b>{place}.csv" for place in range(1, total + 1)])
    world.tick()
    for _ in range(until // 50):
        claimed = world.claim(50)
        world.set("+2s")
        for attempt in (each for each in claimed if each.item in (1, 150, 160)):
            Printer(world, attempt)(f"reading {attempt.item}\n")
        world.finish([each for each in claimed if each.item in (150, 160)], "failed", "Exited with status 1.")
        world.finish(claimed, output=12)
    return run


def test_the_page_sums_the_items_up_and_opens_the_first_that_failed(world, pages):
    run, viewer = loading(world), pages("viewer")
    page = viewer.get(f"/runs/{run.pk}/")
    assert "2 of 300 items failed. Item 150" in words(page)
    assert "reading 150" in words(page)
    assert b"<b>" not in page.content
    assert [row[0].item for row in page.context["item_rows"]][:4] == [150, 160, 1, 2]
    assert "reading 160" in words(viewer.get(f"/runs/{run.pk}/?step=load&item=160"))
    assert viewer.get(f"/runs/{run.pk}/?step=load&state=succeeded&page=2").context["attempt"].item == 9
    assert viewer.get(f"/runs/{run.pk}/?step=load&state=x&page=999&item=999").status_code == 200
    assert "for each" in words(viewer.get("/jobs/job/"))
    clear_run(run, ADMIN, world.now, failed_only=True)
    world.tick()
    page = viewer.get(f"/runs/{run.pk}/")
    assert "298 of 300 items done" in words(page)
    assert "Item 150: No worker serves the queue default." in words(page)
    assert [state for _, state, _ in page.context["tabs"]] == ["failed", "queued"]


def test_the_command_line_lists_items_and_prints_the_log_of_one(world, terminal):
    run = loading(world, until=200)
    shown = terminal("runs", "show", run.pk).out
    assert "load has 300 items: 2 failed, 100 queued, 198 succeeded." in shown
    assert "'<b>160.csv'" in shown
    assert terminal.json("runs", "show", run.pk)["attempts"][1]["state"] == "running"
    assert [each["item"] for each in terminal.json("runs", "items", run.pk, "--limit", 4)] == [150, 160, 201, 202]
    assert len(terminal.json("runs", "items", run.pk, "--state", "succeeded", "--limit", 999)) == 198
    assert terminal("runs", "logs", run.pk, "--item", 160).out == "reading 160\n"
    assert "--step load --item N" in terminal("runs", "logs", run.pk).err
    assert "has not started an item 999" in terminal("runs", "logs", run.pk, "--item", 999, status=2).err
    assert "'load'" in terminal("runs", "items", run.pk, "--step", "lod", status=2).err


def test_the_logs_of_a_short_one_are_printed_together(world, terminal):
    assert terminal("runs", "logs", loading(world, 50, 50).pk).out == "[load, item 1] reading 1\n"


def test_the_editor_makes_one_and_follows_a_renamed_source(world, form):
    typed = {"job.name": "one", "job.shell": "a", "job.for_each": '["eu", 2]', "job.max_parallel": "3", "kind": "none"}
    form("/triggers/new/").fill(typed).save()
    assert world.job("one").current.steps == [{"name": "main", "shell": "a", "for_each": ["eu", 2], "max_parallel": 3}]
    world.deploy(JOB)
    form("/jobs/job/edit/").fill({"step0.name": "find"}).save()
    assert world.job().written()["steps"][1]["for_each"] == "find"


def test_the_editor_switches_on_each_worker_on_and_off(world, form):
    form("/triggers/new/").fill(
        {"job.name": "one", "job.shell": "a", "job.on_each_worker": "yes", "kind": "none"}
    ).save()
    assert world.job("one").current.steps == [{"name": "main", "shell": "a", "on_each_worker": True}]
    form("/jobs/one/edit/").fill({"job.shell": "b"}).save()
    assert world.job("one").current.plan.steps["main"].on_each_worker
    form("/jobs/one/edit/").fill({"job.on_each_worker": ""}).save()
    assert world.job("one").current.steps == [{"name": "main", "shell": "b"}]


@pytest.mark.once
@pytest.mark.django_db(transaction=True)
def test_the_page_follows_it_in_a_browser(world, live_server, sign_in, inspect):
    run, page = loading(world, total=10_000, until=200), sign_in(live_server, "operator")
    running = world.claim(3)
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    inspect("fan-out")
    page.get_by_role("link", name="160.csv").click()
    world.finish(running)
    expect(page.locator("#items")).to_contain_text("203 of 10,000 items done")
    expect(page.locator("#log")).to_contain_text("reading 160")
    page.get_by_label("Go to item").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#log code")).to_have_text("reading 1")
    cancel_run(run, ADMIN, world.now)
    expect(page.locator("#items")).to_contain_text("Download the outputs")
    inspect("fan-out-ended")


def test_an_alert_quotes_the_log_of_the_item_that_it_names(world):
    run = loading(world)
    world.work()
    run.refresh_from_db()
    body = message_about(run, Occasion.FAILED, None, None, world.now).body
    assert ("Item 150" in body, body.endswith("(load, item 150):\nreading 150")) == (True, True)
