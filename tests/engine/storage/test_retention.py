from datetime import timedelta

import pytest

from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.storage.prune import prune, set_retention
from schedapp.models import Attempt, LogChunk, Run
from schedapp.models.installation import retention
from schedapp.services.scheduler import Scheduler
from tests.support.attempt_log import Log
from tests.support.dashboard import words
from tests.support.world import ADMIN


@pytest.fixture
def history(world):
    """150 daily runs, each with a log, and one old run that has not finished."""
    world.schedule(cron="0 12 * * *")
    stuck = world.start()
    claimed = world.claim()
    for _ in range(150):
        claimed += world.work("+1d")
    for attempt in claimed:
        Log(attempt.id).store("hello\n")
    return stuck


def test_logs_go_first_then_runs_but_the_last_twenty_and_the_unfinished_stay(world, history):
    list(prune(world.now))
    assert (Run.objects.count(), LogChunk.objects.count()) == (151, 31 + 1)
    set_retention({"run_days": 100}, ADMIN, world.now)
    assert len(list(prune(world.now))) > 1
    assert Run.objects.count() == Attempt.objects.count() == 101 + 1
    list(prune(world.now + timedelta(days=1000)))
    assert Run.objects.count() == LogChunk.objects.count() == 20 + 1
    assert Run.objects.filter(pk=history.pk).exists()


def test_a_dry_run_through_the_api_names_pruned_due_times(world, history, api):
    list(prune(world.now + timedelta(days=1000)))
    body = {"trigger": "job/t", "from": "2026-06-05", "to": "2026-06-05"}
    [entry] = api().post("/api/v1/backfills/plan", body, content_type="application/json").json()["items"]
    assert (entry["action"], entry["state"]) == ("keep", "pruned")


def test_a_pruned_due_time_never_runs_again_unless_everything_is_reprocessed(world, history):
    list(prune(world.now + timedelta(days=1000)))
    plans = {
        mode: plan_backfill(world.trigger(), "2026-05-30", "2026-06-10", mode, world.now)
        for mode in ("none", "failed", "all")
    }
    assert [plan.total for plan in plans.values()] == [3, 3, 12]  # Three are from before the trigger existed.
    start_backfill(plans["none"], ADMIN, world.now)
    assert len(world.work()) == 3


def test_the_scheduler_prunes_but_not_until_it_trusts_its_clock(world, history):
    scheduler = Scheduler()
    for _ in range(5):
        scheduler.turn(world.set("+5s").now)
    assert LogChunk.objects.count() == 151
    for _ in range(120):
        scheduler.turn(world.set("+9s").now)
    assert LogChunk.objects.count() == 30 + 1


def test_it_is_stated_and_settable_in_the_page_and_the_api(pages, api):
    assert "Logs are kept for 30 days and runs for 400" in words(pages("viewer").get("/status/"))
    pages().post("/status/retention/", {"log_days": "7", "run_days": "90"})
    assert api("viewer").get("/api/v1/retention").json() == {"log_days": 7, "run_days": 90, "task_days": 7}
    refused = api().patch("/api/v1/retention", {"log_days": 91}, content_type="application/json")
    assert (refused.status_code, refused.json()["problems"][0]["path"]) == (422, ["log_days"])
    assert api("editor").patch("/api/v1/retention", {"log_days": 1}, content_type="application/json").status_code == 403
    assert retention().log_days == 7
