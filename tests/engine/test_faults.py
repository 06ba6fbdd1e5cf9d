"""A fault with one trigger, run or backfill leaves the others alone."""

import pytest
from django.db import OperationalError

from schedapp.engine.execution import preconditions
from schedapp.engine.execution.finish import Result, finish_in_isolation
from schedapp.engine.execution.recover import recover_expired
from schedapp.engine.operations import backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.scheduling import fire
from schedapp.engine.scheduling.tzdata_upgrade import recompute_if_data_changed
from schedapp.engine.transactions import write_transaction
from schedapp.models import JobRevision
from schedapp.runner.task import Outcome
from tests.support.world import ADMIN


def spoil(monkeypatch, module, name, is_spoiled, error=KeyError):
    sound = getattr(module, name)

    def spoiled(*arguments, **keywords):
        if is_spoiled(*arguments):
            raise error("spoiled")
        return sound(*arguments, **keywords)

    monkeypatch.setattr(module, name, spoiled)


def test_a_trigger_that_cannot_be_fired_is_flagged_and_tried_again_with_nothing_lost(world, monkeypatch):
    world.schedule(every="1h")
    bad = world.schedule({"name": "bad"}, every="1h")
    spoil(monkeypatch, fire, "create_runs", lambda runs, _: any(run.job_id == bad.job_id for run in runs))
    world.work("+1h")
    assert (world.history(), world.history("bad")) == (["13:00 succeeded"], [])
    assert "KeyError" in world.trigger("bad").problem
    monkeypatch.undo()
    world.work("+1m")
    assert world.history("bad") == ["13:00 succeeded"]


def test_an_outage_is_blamed_on_no_trigger(world, monkeypatch):
    world.schedule(every="1h")
    spoil(monkeypatch, fire, "create_runs", lambda *_: True, OperationalError)
    with pytest.raises(OperationalError):
        world.tick("+1h")
    assert not world.trigger().problem


@pytest.mark.parametrize("ending", ["succeeded", "lost"])
def test_a_result_that_cannot_be_dealt_with_fails_only_its_own_run(world, monkeypatch, ending):
    steps = [{"name": "a", "shell": "true"}, {"name": "b", "shell": "true", "needs": "a", "when": "all_done"}]
    world.deploy({"jobs": [{"name": "job", "steps": steps, "max_active_runs": 2}]})
    good, bad, held = (world.set("+1s").start() for _ in range(3))
    claimed = world.claim()
    spoil(monkeypatch, preconditions, "check_timing", lambda run, *_: run.id == bad.pk)
    if ending == "lost":
        recover_expired(world.set("+1m").now)
    else:
        with write_transaction():
            finish_in_isolation([Result(attempt, Outcome("succeeded")) for attempt in claimed], world.now)
    assert [world.steps(run) for run in (good, bad, held)] == [
        {"a": ending, "b": "queued"},
        {"a": "failed"},
        {"a": "queued"},
    ]
    assert "unexpected KeyError" in world.reason(bad)


def test_a_backfill_that_cannot_go_on_is_stopped_and_flagged(world, monkeypatch):
    triggers = [world.schedule({"name": name}, cron="@daily") for name in ("bad", "job")]
    for trigger in triggers:
        plan = plan_backfill(trigger, "2026-05-01", "2026-05-01", "none", world.now)
        backfill.start_backfill(plan, ADMIN, world.now)
    spoil(monkeypatch, backfill, "supersede_skips", lambda key, _: key == triggers[0].pk)
    world.work()
    assert (world.history(), world.history("bad")) == (["00:00 succeeded"], [])
    assert "backfill" in world.trigger("bad").problem


def test_a_stored_step_that_is_no_longer_valid_fails_and_says_why(world, steps):
    world.schedule(every="1h")
    window = {"from": "09:00", "to": "17:00", "timezone": "Atlantis/Capital"}
    JobRevision.objects.update(steps=[{"name": "main", "shell": "true", "window": window}], plan_digest="spoiled")
    world.tick("+1h")
    [attempt] = world.claim()
    done = steps.run(**attempt.step.written())
    assert done.state == "failed" and "deploy it again" in done.reason and "Atlantis/Capital" in done.reason


def test_a_trigger_set_aside_for_its_holidays_fires_again_once_new_data_has_them(world, monkeypatch):
    world.schedule(every="1h")
    spoil(monkeypatch, fire, "stored_timing", lambda *_: True, ValueError)
    assert world.work("+1h") == []
    monkeypatch.undo()
    recompute_if_data_changed(world.now)
    world.work()
    assert (world.history(), world.trigger().problem) == (["13:00 succeeded"], "")
