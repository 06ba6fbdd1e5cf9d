"""What definitions refer to, and their labels, are found by what they are and not by how they are spelt."""

import pytest

from schedapp.engine.definitions import edit
from schedapp.models import Calendar, Job, Pool, Schedule
from schedapp.models.fields import has_label
from schedapp.models.references import jobs_by_channel, jobs_by_secret, jobs_ever_labelled, triggers_using
from tests.engine.definitions.test_changes import job
from tests.support.world import ADMIN, utc

LABELS = {"plain": {"team": "ops"}, "odd": {"é.1/x": 'a "b" \\u0000 🙂', "7": "true", "empty": ""}, "none": {}}


@pytest.mark.parametrize(
    ("label", "found"),
    [
        ("team", ["plain"]),
        ("team=ops", ["plain"]),
        ('é.1/x=a "b" \\u0000 🙂', ["odd"]),
        ("7=true", ["odd"]),
        ("empty=", ["odd"]),
        ("empty", ["odd"]),
        *(
            (label, [])
            for label in ("team=Ops", "team=op", "team=", "eam", "ops", "=ops", 'a"b', "a\0", "team=\0", "\\")
        ),
    ],
)
def test_a_label_matches_exactly(world, label, found):
    jobs = [job(name, labels=labels, inputs={"team": "ops"}) for name, labels in LABELS.items()]
    world.deploy({"jobs": jobs})
    assert [each.name for each in Job.objects.filter(has_label(label))] == found
    assert jobs_ever_labelled(label) == {world.job(name).pk for name in found}


def test_a_label_that_a_job_or_its_trigger_once_had_still_finds_it(world):
    world.deploy({"jobs": [job(triggers=[{"cron": "@daily", "labels": {"tier": "gold"}}], labels={"team": "ops"})]})
    world.deploy({"jobs": [job(triggers=[])]})
    assert jobs_ever_labelled("tier=gold") == jobs_ever_labelled("team") == {world.job().pk}


def test_only_a_real_mention_is_a_reference(world):
    lookalike = {"pool": "db", "secrets": {"A": "key"}, "name": "closed"}
    triggers = [{"cron": "@daily", "calendar": "closed"}]
    user = job("user", triggers, pool="db", secrets={"A": "key"}, alerts=["pager"])
    resources = {"pools": {"db": 1}, "calendars": {"closed": {"weekends": True}}}
    world.deploy(resources | {"jobs": [user, job("other", inputs=lookalike, env_vars={"pool": "db"})]})
    assert (jobs_by_secret(), jobs_by_channel()) == ({"key": ["user"]}, {"pager": ["user"]})
    for resource in (Pool.objects.get(), Calendar.objects.get()):
        assert [str(trigger) for trigger in triggers_using(resource)] == ["user/t"]
    edit.delete(world.job("user"), ADMIN, world.now)
    edit.delete(Pool.objects.get(), ADMIN, world.now)
    assert (jobs_by_secret(), jobs_by_channel(), Pool.objects.count()) == ({}, {}, 0)


def test_a_schedules_columns_follow_its_definition(world):
    for zone in ("Asia/Tokyo", "Europe/Paris"):
        schedule = {"cron": "0 9 * * *", "timezone": zone}
        world.deploy({"schedules": {"named": schedule}, "jobs": [job(triggers=[schedule])]})
        assert list(Schedule.objects.values_list("timezone", "search_text")) == [(zone, f"0 9 * * *\n{zone}")] * 2


def test_a_calendars_change_reaches_a_schedule_whose_description_changes_with_it(world):
    for description, closed in (("one", "sunday"), ("two", "tuesday")):
        schedules = {"s": {"cron": "0 9 * * *", "calendar": "c", "description": description}}
        jobs = [job(triggers=[{"schedule": "s"}])]
        world.deploy({"calendars": {"c": {"weekends": [closed]}}, "schedules": schedules, "jobs": jobs})
    assert world.trigger().next_fire_at == utc("2026-06-03 09:00")
