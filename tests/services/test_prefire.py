"""Many triggers due at one instant are fired just before it, with the same results."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from schedapp.engine.execution.claim import LEAD
from schedapp.engine.scheduling import fire
from schedapp.models import Run, Trigger
from schedapp.services.scheduler import loop as scheduler
from schedapp.services.scheduler import prefire
from tests.support.world import utc

DUE, SIZE = utc("2026-06-01 13:00"), 200
SOONER = DUE - LEAD - SIZE * prefire.EACH


@pytest.fixture
def slept(world, monkeypatch):
    """Work takes no time here, so this holds how long each early transaction was kept open."""
    hourly = [{"name": "t", "cron": "@hourly"}]
    world.deploy({"jobs": [{"name": f"job-{n}", "shell": "true", "triggers": hourly} for n in range(SIZE)]})
    slept = []
    for module in (prefire, scheduler):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 0, sleep=slept.append))
    return slept


def test_a_crowd_is_recorded_early_but_committed_and_started_no_sooner_than_a_lone_fire(world, slept):
    loop = scheduler.Scheduler()
    assert loop.turn(DUE - timedelta(seconds=0.5)) == SOONER + LEAD
    assert not Run.objects.exists()
    assert loop.turn(SOONER) == DUE
    assert Run.objects.filter(scheduled_for=DUE, state="queued").count() == SIZE
    assert SOONER + timedelta(seconds=sum(slept)) == DUE - LEAD
    assert world.set(DUE - 2 * LEAD).claim() == []
    assert len(world.set(DUE - LEAD).claim(SIZE)) == Run.objects.filter(started_at=DUE).count() == SIZE


def test_a_run_that_ends_while_its_crowd_is_being_fired_overlaps_nothing(world, slept):
    world.work(DUE)
    world.tick("+1h")
    last, *others = world.claim(SIZE)
    world.finish(others)
    scheduler.Scheduler().turn(SOONER + timedelta(hours=2))
    assert Run.objects.filter(state="queued").count() == SIZE - 1
    world.set(DUE + timedelta(hours=2) - 2 * LEAD).finish(last)
    world.tick(DUE + timedelta(hours=2))
    assert world.history(last.job_name) == ["13:00 succeeded", "14:00 succeeded", "15:00 queued"]


def test_a_fault_with_one_of_a_crowd_costs_the_others_only_their_head_start(world, slept, monkeypatch):
    spoiled, create_runs = world.job("job-7").pk, fire.create_runs
    monkeypatch.setattr(fire, "create_runs", lambda runs, now: create_runs([ok(run) for run in runs], now))

    def ok(run):
        assert run.job_id != spoiled
        return run

    loop = scheduler.Scheduler()
    assert loop.turn(SOONER) == DUE
    loop.turn(DUE - LEAD)
    assert Run.objects.count() == SIZE - 1
    assert Trigger.objects.exclude(problem="").get().job_id == spoiled
