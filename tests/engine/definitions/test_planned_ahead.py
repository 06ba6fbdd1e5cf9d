"""A deploy is planned before it takes the write lock, and what happens meanwhile is not lost."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection

from schedapp.engine.definitions.deploy import stages as deploying
from schedapp.engine.scheduling import gaps
from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Job, JobRevision, Trigger
from schedapp.spec.problems import InvalidInput
from tests.engine.definitions.test_changes import job, stored
from tests.support.world import ADMIN, World, utc

MINUTELY = [{"cron": "* * * * *"}]


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen between the next deploy's plan and its writes."""
    plan = deploying._plan

    def arrange(happen):
        def plan_then(*arguments):
            monkeypatch.setattr(deploying, "_plan", plan)
            plan(*arguments)
            happen()

        monkeypatch.setattr(deploying, "_plan", plan_then)

    return arrange


def test_planning_writes_nothing_and_is_done_once(world, meanwhile, monkeypatch):
    shared = {"pools": {"db": 1}, "calendars": {"c": {"weekends": True}}, "schedules": {"s": {"every": "1h"}}}
    world.deploy(shared | {"jobs": [job("kept"), job("old"), job("gone"), job("new")]})
    world.deploy(shared | {"jobs": [job("kept"), job("old"), job("gone")]}, prune=True)
    before, seen = stored(), []
    meanwhile(lambda: (seen.append(stored()), monkeypatch.setattr(deploying, "_plan", None)))
    shared = {"pools": {"db": 2, "io": 1}, "calendars": {"d": {"weekends": True}}, "schedules": {"s": {"every": "2h"}}}
    jobs = [job("kept", MINUTELY, shell="edited"), job("new", [], renamed_from="old"), job("added", pool="io")]
    world.deploy(shared | {"jobs": jobs}, prune=True)
    assert seen == [before]
    assert sorted(map(str, Trigger.objects.live())) == ["added/t", "kept/t"]
    connection.check_constraints()


@pytest.mark.parametrize(
    ("edited", "next_fire"),
    [(job(triggers=MINUTELY, shell="edited"), "12:02"), (job(triggers=[{"cron": "1,30 * * * *"}]), "12:30")],
)
def test_a_fire_meanwhile_is_not_repeated(world, meanwhile, edited, next_fire):
    world.deploy({"jobs": [job(triggers=MINUTELY)]})
    meanwhile(lambda: World().work("+1m"))
    world.set("+59s").deploy({"jobs": [edited]})
    assert world.trigger().next_fire_at == utc(f"2026-06-01 {next_fire}")
    world.work("+2s")
    assert world.history() == ["12:01 succeeded"]


def test_a_pause_meanwhile_holds(world, meanwhile):
    world.deploy({"jobs": [job()]})
    meanwhile(lambda: pause_triggers([world.trigger()], ADMIN, world.now))
    world.deploy({"jobs": [job(triggers=MINUTELY)]})
    assert world.work("+2m") == []


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("pauses", "locked"), [(1, [False] * 2), (3, [False] * 3 + [True])])
def test_a_large_deploy_is_planned_again_without_the_lock_but_not_for_ever(world, monkeypatch, pauses, locked):
    world.deploy({"jobs": [job(name) for name in "abc"]})
    plan, seen, left = deploying._plan, [], list("abc"[:pauses])

    def plan_then_pause(deployment):
        seen.append(connection.in_atomic_block)
        plan(deployment)
        if left:
            pause_triggers([world.trigger(left.pop())], ADMIN, world.now)

    monkeypatch.setattr(deploying, "_plan", plan_then_pause)
    monkeypatch.setattr(deploying, "BATCH", 2)
    world.deploy({"jobs": [job(name, MINUTELY) for name in "abc"]})
    assert seen == locked
    assert len(world.work("+1m")) == 3 - pauses


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("cron", "ready", "begins"),
    [
        ("* * * * *", 30.5, 30.5),
        ("* * * * *", 58.5, 60.05),
        ("* * * * *", 60.01, 60.05),  # Its run may be unclaimed.
        ("* * * * * ?", 0.5, 3.05),
    ],
)
def test_a_large_deploy_writes_between_fires(world, monkeypatch, cron, ready, begins):
    start, apply, written = world.now, deploying._apply, []
    world.deploy({"jobs": [job("ticks", [{"cron": cron}])]}, source="other")

    def sleep(seconds):
        world.set(world.now + timedelta(seconds=seconds)).work()

    sleep(ready)
    monkeypatch.setattr(gaps, "current_time", lambda: world.now)
    monkeypatch.setattr(gaps, "time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(deploying, "_apply", lambda deployment: (written.append(world.now), apply(deployment)))
    monkeypatch.setattr(deploying, "BATCH", 1)
    monkeypatch.setattr(deploying, "_SECONDS_TO_WRITE", 1)
    world.deploy({"jobs": [job()]})
    assert (written[0] - start).total_seconds() == pytest.approx(begins, abs=0.01)


def test_another_deploy_meanwhile_is_built_on(world, meanwhile):
    world.deploy({"jobs": [job()]})
    meanwhile(lambda: world.deploy({"jobs": [job(shell="second"), job("other")]}))
    world.deploy({"jobs": [job(shell="third"), job("added")]})
    assert (world.job().current.number, Job.objects.count(), JobRevision.objects.count()) == (3, 3, 5)


def test_a_name_that_another_source_takes_meanwhile_is_refused(world, meanwhile):
    meanwhile(lambda: world.deploy({"jobs": [job(shell="theirs")]}, source="other"))
    with pytest.raises(InvalidInput, match="belongs to the source 'other'"):
        world.deploy({"jobs": [job()]})


def test_a_plan_that_saw_half_of_another_deploy_is_not_refused_for_it(world, monkeypatch):
    match_triggers = deploying.deploy_triggers

    def after_another_deploy(*arguments):
        monkeypatch.setattr(deploying, "deploy_triggers", match_triggers)
        world.deploy({"jobs": [job("theirs", MINUTELY)]}, source="other")
        match_triggers(*arguments)

    monkeypatch.setattr(deploying, "deploy_triggers", after_another_deploy)
    world.deploy({"jobs": [job()]})
    assert sorted(map(str, Trigger.objects.live())) == ["job/t", "theirs/t"]
