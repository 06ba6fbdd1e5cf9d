"""`run_timeout` limits a whole run, with its waits."""

import pytest

from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.storage.restore_guard import BACKUP_MARK, hold_if_restored
from schedapp.models import Setting
from schedapp.reports.health.problems import overview
from tests.support.world import ADMIN

REACHED = "The run reached its run_timeout of 10m."
FIRST, SECOND = {"name": "a", "shell": "x"}, {"name": "b", "shell": "x", "needs": "a"}


def started(world, **job):
    world.schedule({"run_timeout": "10m", **job})
    return world.start()


def ended(world):
    run = world.runs()[-1]
    return run.state, run.reason


def test_a_running_step_is_stopped_and_not_retried_and_then_the_run_fails(world):
    run = started(world, steps=[FIRST, SECOND], retries=3)
    going = world.claim()
    assert (world.tick("+599s") - run.scheduled_for).total_seconds() == 600
    world.tick("+1s")
    assert world.reason().startswith(REACHED)
    assert run.attempts.get().stop == "cancelled"
    world.finish(going, "failed")
    assert ended(world) == ("failed", REACHED)
    assert list(run.attempts.values_list("state", "reason")) == [("cancelled", REACHED)] * 2
    assert world.tick() is None


@pytest.mark.parametrize(
    "step", [{"shell": "x"}, {"approval": True}, {"shell": "x", "window": {"from": "20:00", "to": "21:00"}}]
)
def test_waits_count(world, step):
    started(world, steps=[{"name": "a", **step}])
    world.tick("+10m")
    assert ended(world) == ("failed", REACHED)
    assert world.claim() == []


def test_a_later_step_does_not_restart_it_but_clearing_an_ended_run_does(world):
    run = started(world, steps=[FIRST, SECOND])
    world.set("+9m").finish(world.claim())
    world.tick("+1m")
    assert ended(world) == ("failed", REACHED)
    clear_run(run, ADMIN, world.set("+1h").now, failed_only=True)
    assert [problem.cause for problem in overview(world.now, 9).problems] == ["The failed run is being retried."]
    assert [attempt.step_name for attempt in world.work("+9m")] == ["b"]
    assert ended(world) == ("succeeded", "")


def test_a_run_that_waits_its_turn_has_its_whole_time(world):
    started(world, max_active_runs=1)
    world.start()
    world.tick("+10m")
    assert [run.state for run in world.runs()] == ["failed", "queued"]
    world.tick("+10m")
    assert ended(world) == ("failed", REACHED)


@pytest.mark.parametrize(("is_cancelled", "state"), [(False, "failed"), (True, "cancelled")])
def test_clean_up_runs_but_not_for_ever(world, is_cancelled, state):
    run = started(world, steps=[FIRST, SECOND | {"when": "always"}])
    going = world.claim()
    cancel_run(run, ADMIN, world.now) if is_cancelled else world.tick("+10m")
    world.finish(going, "failed")
    assert world.steps() == {"a": "cancelled", "b": "queued"}
    world.tick("+10m")
    assert ended(world)[0] == state


def test_a_fan_out_starts_no_more_items(world):
    started(world, for_each=list(range(9)), max_parallel=2)
    world.tick()
    going = world.claim()
    world.tick("+10m")
    world.finish(going, "failed")
    assert (len(going), world.work(), ended(world)) == (2, [], ("failed", REACHED))


def test_jobs_with_the_same_steps_keep_their_own_limits(world):
    world.deploy({"jobs": [{"name": "job", "shell": "x", "run_timeout": "1m"}, {"name": "free", "shell": "x"}]})
    assert [bool(world.start(name).times_out_at) for name in ("job", "free")] == [True, False]


def test_a_run_that_a_restore_ended_has_its_whole_time_when_it_is_cleared(world):
    run = started(world)
    Setting.write(BACKUP_MARK, "a time")
    hold_if_restored(world.set("+9m").now)
    clear_run(run, ADMIN, world.now)
    assert (run.times_out_at - world.now).total_seconds() == 600
