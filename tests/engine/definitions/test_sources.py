"""Who owns what, and what several files share."""

from unittest.mock import Mock

import pytest

from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy.jobs import deploy_jobs
from schedapp.models import Calendar, Job, Pool, Schedule, Trigger
from schedapp.spec.problems import InvalidInput
from tests.engine.definitions.test_changes import changes, job
from tests.support.world import ADMIN, utc


def live():
    return sorted(Job.objects.live().values_list("name", flat=True))


def test_leftovers_are_named_and_keep_firing(world):
    world.deploy({"pools": {"db": 1}, "jobs": [job(), job("old")]})
    assert world.deploy({"jobs": [job()]}).leftovers == [("job", "old"), ("pool", "db")]
    assert len(world.work("+1h")) == 2


def test_prune_touches_only_its_source(world):
    world.deploy({"jobs": [job("theirs")]}, source="other")
    world.deploy({"pools": {"db": 1}, "jobs": [job(), job("old", pool="db")]})
    pruned = world.deploy({"jobs": [job()]}, prune=True)
    assert changes(pruned) == ["deleted trigger old/t", "deleted job old", "deleted pool db"]
    assert live() == ["job", "theirs"]


def test_prune_keeps_what_another_source_uses(world):
    shared = {"pools": {"db": 1}, "calendars": {"c": {"weekends": True}}, "schedules": {"s": {"every": "1h"}}}
    world.deploy(shared)
    triggers = [{"schedule": "s"}, {"name": "u", "cron": "@daily", "calendar": "c"}]
    world.deploy({"jobs": [job(pool="db", triggers=triggers)]}, source="other")
    pruned = world.deploy({"jobs": []}, prune=True)
    assert (pruned.changes, pruned.leftovers) == ([], [("schedule", "s"), ("calendar", "c"), ("pool", "db")])
    for row in (Pool.objects.get(), Calendar.objects.get()):
        with pytest.raises(InvalidInput, match="still used by job"):
            edit.delete(row, ADMIN, world.now)


@pytest.mark.parametrize(
    "theirs",
    [
        {"jobs": [job(shell="changed")]},
        {"jobs": [job(triggers=[{"every": 5}])]},
        {"jobs": [job("new", renamed_from="job")]},
        {"pools": {"db": 9}},
    ],
)
def test_changing_another_sources_things_needs_take_over(world, theirs):
    world.deploy({"pools": {"db": 1}, "jobs": [job()]})
    with pytest.raises(InvalidInput, match=r"belongs to the source 'jobs.yaml'.*--take-over"):
        world.deploy(theirs, source="other")
    world.deploy(theirs, source="other", take_over=True)
    world.deploy({"jobs": []}, prune=True)
    assert {row.source for row in [*Pool.objects.all(), *Job.objects.live(), *Trigger.objects.live()]} == {"other"}


def test_declaring_a_job_just_as_it_stands_is_no_claim_to_it(world):
    world.deploy({"jobs": [job()]})
    assert world.deploy({"jobs": [job(triggers=[])]}, source="other", folder="/elsewhere").changes == []
    assert (world.job().source, world.trigger().deleted_at) == ("jobs.yaml", None)


def test_editing_a_shared_schedule_moves_every_trigger_on_it(world):
    world.deploy({"schedules": {"s": {"cron": "0 15 * * *"}}})
    world.deploy({"jobs": [job(name, [{"schedule": "s"}]) for name in "ab"]}, source="other")
    edited = world.deploy({"schedules": {"s": {"cron": "0 11 * * *"}}})
    assert changes(edited) == ["updated schedule s", "updated trigger a/t", "updated trigger b/t"]
    assert {trigger.next_fire_at for trigger in Trigger.objects.all()} == {utc("2026-06-02 11:00")}
    assert Schedule.objects.get().definition == {"cron": "0 11 * * *"}


def test_editing_a_calendar_moves_the_triggers_that_name_it(world):
    world.deploy({"calendars": {"c": {"blackouts": ["2026-06-02"]}}})
    world.deploy({"jobs": [job(triggers=[{"cron": "@daily", "calendar": "c"}])]}, source="other")
    assert world.trigger().next_fire_at == utc("2026-06-03")
    world.deploy({"calendars": {"c": {"blackouts": ["2026-06-09"]}}})
    assert world.trigger().next_fire_at == utc("2026-06-02")


def test_leaving_a_shared_schedule_does_not_change_it(world):
    shared = {"schedules": {"s": {"cron": "0 15 * * *"}}}
    world.deploy(shared | {"jobs": [job(name, [{"schedule": "s"}]) for name in "ab"]})
    world.deploy(shared | {"jobs": [job("a", [{"cron": "0 16 * * *"}]), job("b", [{"schedule": "s"}])]})
    assert [world.trigger(name).timing().spec.cron for name in "ab"] == ["0 16 * * *", "0 15 * * *"]


def test_triggers_of_a_deleted_schedule_come_back_with_schedules_of_their_own(world):
    world.deploy({"schedules": {"s": {"every": "1h"}}, "jobs": [job(name, [{"schedule": "s"}]) for name in "ab"]})
    deleted = edit.delete(Schedule.objects.get(), ADMIN, world.now)
    assert changes(deleted) == ["deleted trigger a/t", "deleted trigger b/t", "deleted schedule s"]
    world.deploy({"jobs": [job("a", [{"cron": "0 1 * * *"}]), job("b", [{"cron": "0 2 * * *"}])]})
    assert [world.trigger(name).timing().spec.cron for name in "ab"] == ["0 1 * * *", "0 2 * * *"]


def test_a_redeploy_looks_closely_only_at_the_jobs_that_changed(world, monkeypatch):
    jobs = [{"name": name, "shell": "x", "triggers": [{"name": "t", "cron": "@daily"}]} for name in "abcd"]
    world.deploy({"jobs": jobs})
    jobs[0]["shell"], jobs[1]["triggers"][0]["cron"], jobs[2]["triggers"] = "y", "@hourly", []
    spy = Mock(wraps=deploy_jobs)
    monkeypatch.setattr("schedapp.engine.definitions.deploy.stages.deploy_jobs", spy)
    assert {change.name for change in world.deploy({"jobs": jobs}).changes} == {"a", "b/t", "c/t"}
    assert [job.spec.name for job in spy.call_args.args[1]] == ["a", "b", "c"]
