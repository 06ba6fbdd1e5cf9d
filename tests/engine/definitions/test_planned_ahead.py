"""A deploy is planned before it takes the write lock, and what happens meanwhile is not lost."""

import pytest
from django.db import connection

from schedapp.engine.definitions.deploy import stages as deploying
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
