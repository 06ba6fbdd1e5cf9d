import pytest
from django.core.exceptions import PermissionDenied

from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions.demo import is_demo_loaded, load_demo, remove_demo
from schedapp.models import Job, Run, Trigger
from schedapp.timetable.clock_effects import coming_effects
from schedapp.timetable.instants import to_instant
from tests.support.world import ADMIN


def test_the_demo_invents_no_runs_and_starts_work_at_once(world):
    load_demo(ADMIN, world.now)
    assert list(Run.objects.values_list("state", "scheduled_for")) == [("queued", world.now)] * 4
    tables = [trigger.timing().table for trigger in Trigger.objects.all()]
    assert len({table.zone for table in tables}) >= 5
    assert any(any(coming_effects(table, to_instant(world.now))) for table in tables)


def test_loading_it_again_changes_nothing(world):
    load_demo(ADMIN, world.now)
    assert not load_demo(ADMIN, world.set("+1h").now).changes
    assert Run.objects.count() == 4


def test_it_comes_and_goes_without_touching_a_users_job_of_the_same_name(world):
    world.schedule({"name": "ledger-close"}, cron="0 0 * * *")
    load_demo(ADMIN, world.now)
    world.tick()
    running = world.claim()
    remove_demo(ADMIN, world.now)
    assert not is_demo_loaded()
    assert [(job.name, job.current.number) for job in Job.objects.live()] == [("ledger-close", 1)]
    assert Run.objects.filter(cancelling=True).count() == len(running) == 3


def test_an_operator_may_not_load_it(world):
    with pytest.raises(PermissionDenied):
        load_demo(Actor("operator", Role.OPERATOR, "page"), world.now)


def test_its_chain_meets_its_deadline(world):
    load_demo(ADMIN, world.now)
    world.work()
    [run] = world.runs("orders-report")
    assert (run.state, run.finished_at < run.deadline) == ("succeeded", True)


def test_it_follows_no_job_of_the_users(world):
    world.schedule({"name": "orders-pipeline"}, cron="0 0 * * *")
    load_demo(ADMIN, world.now)
    assert Job.objects.filter(name__startswith="orders").count() == 1
