"""A job with more triggers than one transaction changes."""

from datetime import timedelta

import pytest
from django.db import connection, transaction

import schedapp
from schedapp.engine import transactions
from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy import following, removal, stages
from schedapp.engine.scheduling import pause
from schedapp.models import Event, PendingEdit, Trigger
from schedapp.models.clock import current_time
from schedapp.reports.catalog.search import by_next_fire
from schedapp.reports.upcoming import fires, outlook, soonest
from schedapp.spec.problems import Conflict, InvalidInput
from tests.support.world import ADMIN, World

pytestmark = pytest.mark.django_db(transaction=True)

JOB = {"name": "job", "shell": "true"}
NAMES = [f"c{n}" for n in range(7)]


@pytest.fixture
def world(monkeypatch):
    for module in (transactions, following, removal, pause):
        monkeypatch.setattr(module, "BATCH", 2)
    world = World().set(current_time())
    world.deploy({"jobs": [JOB]})
    for name in NAMES:
        keys = {"inputs": {"n": name}, "labels": {"own": name}, "queue": "mail", "timezone": "Asia/Tokyo"}
        schedapp.Client().set_trigger("job", name, cron="0 8 1 1 *", revision=1 if name == "c0" else None, **keys)
    return world


def stored():
    return {
        each.name: (each.revision.number, each.labels, each.run_settings)
        for each in Trigger.objects.live().order_by("id")
    }


@pytest.mark.parametrize("caller", ["deploys", "saves", "dies"])
@pytest.mark.parametrize("change", [{"shell": "date"}, {"labels": {"team": "a"}, "inputs": {"n": 0, "size": 1}}])
def test_every_trigger_follows_its_job_as_if_it_were_set_again(world, caller, change):
    if caller == "saves":
        edit.save_job(JOB | change, ADMIN, world.now, job=world.job(), keep_triggers=True)
    else:
        with transaction.atomic():
            world.deploy({"jobs": [JOB | change]})
            assert Trigger.objects.filter(revision__number=2).count() == 2
            if caller == "dies":
                connection.run_on_commit.clear()
        if caller == "dies":
            world.work("+30s")
    followed = stored()
    assert [followed[name][0] for name in NAMES] == [1, 2, 2, 2, 2, 2, 2]
    assert not PendingEdit.objects.exists()
    for written in [trigger.written() for trigger in Trigger.objects.all()]:
        schedapp.Client().delete_trigger("job", name := written.pop("name"))
        schedapp.Client().set_trigger("job", name, **written)
    assert stored() == followed


def test_parameters_that_a_trigger_does_not_fit_are_refused_though_it_came_during_the_deploy(world, monkeypatch):
    def deploy(kind):
        world.deploy({"jobs": [JOB | {"parameters": [{"name": "n", "type": kind}]}]})

    with pytest.raises(InvalidInput, match=r"job/c\d, from code, would no longer fit"):
        deploy("int")
    plan = stages._plan

    def plan_then_sign_up(deployment):
        monkeypatch.setattr(stages, "_plan", plan)
        plan(deployment)
        schedapp.Client().set_trigger("job", "late", every="1h", inputs={"other": 1})

    monkeypatch.setattr(stages, "_plan", plan_then_sign_up)
    with pytest.raises(InvalidInput, match="job/late, from code, would no longer fit"):
        deploy("str")
    assert world.job().current.number == 1


def test_a_saved_jobs_triggers_are_fitted_without_the_lock_and_an_edit_meanwhile_is_not_lost(world, monkeypatch):
    plan, job = stages._plan, JOB | {"parameters": [{"name": "n", "type": "str"}]}

    def plan_then_edit(deployment):
        monkeypatch.setattr(stages, "_plan", plan)
        assert not connection.in_atomic_block
        plan(deployment)
        edit.save_job(JOB | {"shell": "date"}, ADMIN, world.now, job=world.job(), keep_triggers=True)

    monkeypatch.setattr(stages, "_plan", plan_then_edit)
    with pytest.raises(Conflict, match="changed job since you opened it"):
        edit.save_job(job, ADMIN, world.now, job=world.job(), version=world.job().version, keep_triggers=True)
    assert world.job().current.definition == {"shell": "date"}


def test_a_job_is_deleted_with_them_all_or_refused_with_none_gone(world):
    world.deploy({"jobs": [JOB, {"name": "after", "wait_for": {"job": "job"}}]})
    with pytest.raises(InvalidInput, match="after waits for job"):
        edit.delete(world.job(), ADMIN, world.now)
    edit.delete(world.job("after"), ADMIN, world.now)
    for dry_run in (True, False):
        assert list(stored()) == NAMES
        result = edit.delete(world.job(), ADMIN, world.now, dry_run=dry_run)
        assert [change.name for change in result.changes] == [*(f"job/{name}" for name in NAMES), "job"]
    assert (stored(), Event.objects.filter(action="trigger.deleted").count()) == ({}, len(NAMES))


def test_a_job_is_pruned_with_them_in_batches_or_refused_with_none_gone(world, monkeypatch):
    world.deploy({"jobs": [JOB], "schedules": [{"name": "hourly", "every": "1h"}]})
    schedapp.Client().set_trigger("job", "c1", schedule="hourly")
    edit.save_job({"name": "after", "wait_for": {"job": "job"}}, ADMIN, world.now)
    other, sizes, delete = {"jobs": [JOB | {"name": "other"}]}, [], removal._delete_triggers
    with pytest.raises(InvalidInput, match="after waits for job"):
        world.deploy(other, prune=True)
    edit.delete(world.job("after"), ADMIN, world.now)
    monkeypatch.setattr(removal, "_delete_triggers", lambda some, now: (sizes.append(len(some)), delete(some, now)))
    for dry_run in (True, False):
        assert sorted(stored()) == NAMES
        result = world.deploy(other, prune=True, dry_run=dry_run)
        assert [change.name for change in result.changes] == [*(f"job/{n}" for n in NAMES), "other", "job", "hourly"]
    assert (stored(), max(sizes), world.job("other").current.number) == ({}, 2, 1)


def test_they_are_all_paused_shown_as_paused_and_resumed_in_time(world, monkeypatch):
    for module, name in [(fires, "_MOST_READ_AHEAD"), (fires, "_MOST_LOOKUPS"), (soonest, "MANY"), (outlook, "MANY")]:
        monkeypatch.setattr(module, name, 2)
    now, job, triggers = world.now, world.job().pk, Trigger.objects.order_by("name")
    due, ids = triggers[0].next_fire_at, [trigger.pk for trigger in triggers]
    assert pause.pause_triggers(triggers, ADMIN, now, until=now + timedelta(seconds=1)) == len(NAMES)
    pause.pause_triggers([triggers[0]], ADMIN, now)
    pause.pause_triggers([triggers[1]], ADMIN, now, until=due + timedelta(1))
    pauses = fires.Pauses(now)
    assert [len(pauses.of_trigger(trigger)) for trigger in triggers] == [1] * len(NAMES)
    assert outlook.outlooks([job], now, fires.Pauses(now))[job][1:] == (len(NAMES), True, due)
    assert by_next_fire(triggers, 10, now) == [*ids[2:], ids[1], ids[0]]
    world.work("+2s")
    assert list(triggers.filter(active=True).values_list("pk", flat=True)) == ids[2:]
    assert pause.resume_triggers(triggers, ADMIN, world.now) == 2
