"""Whether a job is failing is the same in the pages, the API and the alerts, and running it again settles that."""

import re

import pytest

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.engine.definitions import edit
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.models import Alert, Run
from schedapp.reports.health.problems import overview
from schedapp.spec.alerts import ChannelSpec
from tests.support.dashboard import words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")


@pytest.fixture(autouse=True)
def channel(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)


@pytest.fixture
def is_failing(world, pages, api):
    viewer, client = pages("viewer"), api()

    def is_failing():
        answers = {
            "overview": "is failing" in words(viewer.get("/problems/")),
            "jobs": bool(viewer.get("/jobs/?show=failing").context["rows"]),
            "job": "Failing" in words(viewer.get("/jobs/job/")),
            "api": client.get("/api/v1/jobs/job").json()["failing"],
        }
        assert len(set(answers.values())) == 1, answers
        return answers["api"]

    return is_failing


def alerts(world):
    detect(world.now)
    return list(Alert.objects.order_by("id").values_list("title", flat=True))


def fail_nightly(world, job=None, **trigger):
    world.schedule(job, cron="0 2 * * *", timezone="Europe/Paris", **trigger)
    world.work("2026-06-02 00:00", fail=["main"])
    assert alerts(world) == ["job/t failed"]
    world.set("+1h")
    return world.runs()[-1]


def press_start(client, address):
    page = client.get(address)
    client.post(re.search(r'action="(/jobs/job/run/[^"]*)"', page.text)[1])
    return page


def test_the_job_pages_run_now_repeats_what_failed_and_ends_the_failure(world, pages, is_failing):
    fail_nightly(world, inputs={"region": "eu"})
    assert is_failing()
    assert "t is failing, and recovers if this run succeeds" in words(press_start(pages("operator"), "/jobs/job/run/"))
    [attempt] = world.work()
    assert attempt.run.settings["inputs"] == {"region": "eu"}
    assert not is_failing()
    assert alerts(world) == ["job/t failed", "job/t recovered"]


def test_a_run_of_the_job_itself_counts_for_a_failing_trigger_that_adds_nothing_to_it(world, is_failing):
    fail_nightly(world, {"inputs": {"region": "eu"}})
    assert world.start(inputs={"region": "us"}).trigger is None
    assert world.start().trigger == world.trigger()
    world.work()
    assert not is_failing()
    assert alerts(world) == ["job/t failed", "job/t recovered"]
    assert world.start().trigger is None


def test_a_success_with_other_inputs_leaves_it_failing_everywhere(world, pages, is_failing):
    fail_nightly(world, inputs={"region": "eu"})
    press_start(pages("operator"), "/jobs/job/run/?trigger=")
    [attempt] = world.work()
    assert attempt.run.trigger_id is None
    assert is_failing()
    assert alerts(world) == ["job/t failed"]


def test_the_success_of_an_earlier_due_time_is_no_recovery(world, is_failing):
    earlier = fail_nightly(world)
    world.work("2026-06-03 00:00", fail=["main"])
    told = alerts(world)
    clear_run(earlier, ADMIN, world.set("+1m").now)
    world.work()
    assert is_failing()
    assert alerts(world) == told


def test_deleting_the_failing_trigger_ends_the_failure(world, is_failing):
    fail_nightly(world)
    edit.delete(world.trigger(), ADMIN, world.now)
    assert not is_failing()


def test_a_mark_is_a_recovery_and_not_a_long_run(world, is_failing):
    run = fail_nightly(world, {"alerts": {"long_after": "10m"}})
    mark_step(run, "main", "succeeded", ADMIN, world.now)
    assert not is_failing()
    assert alerts(world) == ["job/t failed", "job/t recovered"]


@pytest.mark.parametrize("is_manual", [False, True])
def test_the_overview_links_to_a_failed_run_that_is_being_retried(world, is_manual):
    def problem():
        [found] = overview(world.now, 5).problems
        return found.cause, found.path

    world.schedule(cron="0 * * * *")
    for _ in range(2):
        if is_manual:
            world.set("+1m").start()
        world.work(None if is_manual else "+1h", fail=["main"])
    run = Run.objects.latest("pk")
    clear_run(run, ADMIN, world.now, failed_only=True)
    assert problem() == ("The failed run is being retried.", f"/runs/{run.pk}/")
    cancel_run(run, ADMIN, world.now)
    assert problem() == ("The failed run was retried, but that was cancelled. Cancelled by admin.", f"/runs/{run.pk}/")
