"""Runs that are asked for at a time."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from icalendar import Calendar

from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.scheduling.pause import end_pause, start_maintenance
from schedapp.engine.storage.restore_guard import BACKUP_MARK, hold_if_restored
from schedapp.models import Feed, Pause, Run, Setting
from schedapp.models.clock import current_time
from schedapp.models.fields import from_micros
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.timeline import Window
from schedapp.reports.upcoming.agenda import agenda
from schedapp.reports.upcoming.feed import feed_text
from schedapp.reports.upcoming.fires import Pauses
from schedapp.reports.upcoming.forecast import forecast
from schedapp.reports.upcoming.outlook import outlooks
from schedapp.reports.upcoming.timeline import coming_lanes
from schedapp.timetable.instants import to_instant
from tests.support.dashboard import words
from tests.support.world import ADMIN

HOUR = timedelta(hours=1)


def deploy(world, **keys):
    world.deploy({"jobs": [{"name": "job", "shell": "true", **keys}]})


@pytest.fixture
def delayed(world):
    deploy(world, max_active_runs=1)
    return world.start(at=world.now + HOUR, inputs={"order": 7})


def test_it_starts_at_its_time_and_takes_no_turn_until_then(world, delayed):
    assert world.tick() == world.now + HOUR
    assert world.reason(delayed) == "It starts at 13:00 UTC."
    other = world.start(at=world.now - HOUR)
    [attempt] = world.claim()
    assert attempt.run.id == other.pk
    assert world.work("+1h") == []
    world.finish(attempt)
    assert [attempt.run.id for attempt in world.work()] == [delayed.pk]
    assert world.history() == ["12:00 succeeded", "13:00 succeeded"]


def test_it_runs_the_job_as_that_is_then(world, delayed):
    deploy(world, shell="date", inputs={"region": "eu"})
    [attempt] = world.work("+1h")
    assert (attempt.step.shell, attempt.run.settings["inputs"]["order"]) == ("date", 7)


def test_it_fails_if_its_inputs_no_longer_fit(world, delayed):
    deploy(world, parameters=[{"name": "customer", "type": "int", "default": 1}])
    assert world.work("+1h") == []
    assert world.history() == ["13:00 failed"] and "order" in world.reason()


def test_a_cancelled_one_never_starts_and_is_dated_by_its_cancel(world, delayed):
    cancel_run(delayed, ADMIN, world.set("+5m").now)
    assert (world.work("+1h"), world.history()) == ([], ["12:05 cancelled"])


def test_maintenance_holds_it(world, delayed):
    start_maintenance(ADMIN, world.now, world.now + 2 * HOUR)
    assert (len(world.work("+1h")), len(world.work("+1h"))) == (0, 1)


def test_maintenance_holds_it_by_the_labels_that_its_job_has_then(world, delayed):
    deploy(world, labels={"db": "orders"})
    start_maintenance(ADMIN, world.now, world.now + 2 * HOUR, label="db=orders")
    assert (len(world.work("+1h")), len(world.work("+1h"))) == (0, 1)


@pytest.mark.parametrize(("label", "hours", "start"), [("db", 3, 3), ("other", 3, 1), ("", None, None)])
def test_every_view_shows_when_maintenance_lets_it_start(world, delayed, label, hours, start):
    deploy(world, labels={"db": "orders"})
    now, job, instant = world.now, world.job().pk, to_instant(world.now)
    start_maintenance(ADMIN, now, hours and now + hours * HOUR, start=now + 1.5 * HOUR, label=label)
    start_maintenance(ADMIN, now, now + 2 * HOUR, label=label)
    starts = [now + start * HOUR] if start else []
    assert [entry.starts_at for entry in agenda(now, instant, instant + 86_400).coming] == starts
    assert outlooks([job], now, Pauses(now))[job].next_fire == next(iter(starts), None)
    lane = coming_lanes([job], Window.around(now, 24 * HOUR, now), now)[job]
    assert [from_micros(mark.start) for mark in lane.planned] == starts
    assert ("maintenance holds it" in Waits(now).reasons([delayed])[delayed.pk]) == (start != 1)
    assert [hour for hour in (1, 2, 3, 4) if world.work("+1h")] == ([start] if start else [])


def test_it_does_not_stand_in_for_a_scheduled_run_that_is_due_at_the_same_time(world):
    hourly = {"shell": "true", "triggers": [{"name": "t", "cron": "0 * * * *"}]}
    after = {"name": "after", "steps": [{"name": "s", "wait_for": {"job": "job"}}]}
    world.deploy({"jobs": [{"name": "job", **hourly}, after | {"triggers": hourly["triggers"]}]})
    delayed = world.set("+30m").start(at=world.now + HOUR / 2)
    world.tick("+30m")
    scheduled, manual = sorted(world.claim(), key=lambda attempt: attempt.run.id == delayed.pk)
    world.finish(manual)
    assert world.history("after") != ["13:00 succeeded"]
    world.finish(scheduled)
    assert world.history("after") == ["13:00 succeeded"]


def test_a_restore_fails_one_that_may_have_run_and_keeps_one_that_is_still_to_come(world, delayed):
    world.start(at=world.now + 3 * HOUR)
    Setting.write(BACKUP_MARK, world.now.isoformat())
    hold_if_restored(world.set("+2h").now)
    assert (world.work("+2h"), world.history()) == ([], ["13:00 failed", "15:00 queued"])
    end_pause(Pause.objects.get(), ADMIN, world.now)
    assert (len(world.work("+1s")), world.history()) == (1, ["13:00 failed", "15:00 succeeded"])


def test_the_forecast_counts_it_against_its_own_pool(world):
    world.deploy({"pools": [{"name": "db", "slots": 1}], "jobs": [{"name": "job", "shell": "true", "pool": "db"}]})
    for _ in range(2):
        world.start(at=world.now + HOUR)
    now = to_instant(world.now)
    assert [(each.name, each.needed) for each in forecast(world.now, now, now + 7200).shortages] == [("db", 2)]


def test_a_feed_has_it_until_it_is_cancelled(world, delayed):
    feed = Feed(name="All", filter={}, digest="digest")
    [event] = Calendar.from_ical(feed_text(feed, world.now, "http://localhost")).events
    assert (event.start, event["URL"]) == (world.now + HOUR, f"http://localhost/runs/{delayed.pk}/")
    cancel_run(delayed, ADMIN, world.now)
    assert Calendar.from_ical(feed_text(feed, world.now, "http://localhost")).events == []


def test_it_is_among_the_coming_fires(world, delayed):
    now, job = to_instant(world.now), world.job().pk
    found = agenda(world.now, now, now + 7200)
    assert (found.runs, [(e.run_id, e.starts_at) for e in found.coming]) == ([], [(delayed.pk, world.now + HOUR)])
    assert forecast(world.now, now, now + 7200).starting[59:62] == [0, 1, 0]
    wide, narrow = (coming_lanes([job], Window.around(world.now, n * HOUR, world.now), world.now)[job] for n in (6, 1))
    assert ([mark.run_id for mark in wide.planned], narrow.beyond) == ([delayed.pk], (now + 3600) * 1_000_000)


def test_the_pages_start_one_and_show_it_apart_from_history(world, pages):
    deploy(world)
    browser = pages("operator")
    assert "This time has passed" in words(browser.post("/jobs/job/run/", {"at": "2020-01-01"}))
    assert "It starts at" in words(browser.post("/jobs/job/run/", {"at": "2h"}, follow=True))
    run = Run.objects.get()
    assert run.scheduled_for > current_time() + HOUR
    for path in (
        "/?range=24h",
        "/jobs/job/",
        "/runs/?state=delayed",
        f"/calendar/?view=agenda&date={run.scheduled_for:%F}",
    ):
        assert f"/runs/{run.pk}/" in browser.get(path).text, path
    assert f"/runs/{run.pk}/" not in browser.get("/runs/").text
    assert "Never in " in words(browser.get("/jobs/"))


def test_the_cli_delays_lists_and_cancels_one(world, terminal):
    deploy(world)
    run = terminal.json("run", "job", "--at", "2090-01-02 09:00", "--tz", "Asia/Tokyo", "--key", "order 7")
    assert (run["scheduled_for"], run["key"]) == ("2090-01-02T00:00:00Z", "order 7")
    assert f"with this key is {run['id']}" in terminal("run", "job", "--key", "order 7").out
    assert f"job (run {run['id']})" in terminal("agenda", "--from", "2090-01-01", "--to", "3d").out
    assert [each["id"] for each in terminal.json("runs", "list", "--state", "delayed")] == [run["id"]]
    terminal("runs", "cancel", run["id"])
    assert Run.objects.get().state == "cancelled"


def test_the_cli_starts_a_run_without_reading_the_jobs_triggers(world, terminal):
    deploy(world)
    deploy(world, parameters=[{"name": "code", "type": "str", "default": ""}], triggers=[{"name": "t", "every": "1h"}])
    with CaptureQueriesContext(connection) as queries:
        assert terminal.json("run", "job", "--input", "code=7")["inputs"] == {"code": "7"}
    assert not [query for query in queries if 'FROM "schedapp_trigger"' in query["sql"]]
