"""Schedules and scheduled jobs in LOC's format."""

import pytest

from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy import deploy
from schedapp.models import Schedule, Trigger
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import InvalidInput
from tests.engine.definitions.test_changes import changes, job, stored
from tests.support.world import ADMIN, utc


def send(world, data):
    return deploy([DefinitionFile.read(data, "loc.yaml", "loc.yaml")], ADMIN, world.now)


def every(count=1, unit="Minute", **payload):
    return {"name": "s", "repeatInterval": {"type": "TimeUnit", "payload": {"count": count, "unit": unit, **payload}}}


def cron(expression, **payload):
    return {"name": "s", "repeatInterval": {"type": "Cron", "payload": {"expression": expression, **payload}}}


def scheduled(*processes, schedule="s"):
    return {"name": "ping", "scheduleId": schedule, "dataProcessPids": list(processes or [{"pid": "job"}])}


@pytest.fixture
def world(world):
    world.deploy({"jobs": [job(triggers=[]), job("other", [])]})
    return world


def test_a_schedule_starts_a_second_after_deployment_and_fires_repeat_count_times(world):
    send(world, every(repeatCount=3))
    assert not Trigger.objects.exists()
    send(world, scheduled({"pid": str(world.job().uuid)}, schedule=str(Schedule.objects.get().uuid)))
    for step in ("+1s", "+1m", "+1m", "+1m", "+1m"):
        world.work(step)
    assert world.history(clock="%M:%S") == ["00:01 succeeded", "01:01 succeeded", "02:01 succeeded"]


def test_deploying_either_again_changes_nothing(world):
    for data in (every(), scheduled()):
        send(world, data)
    world.set("+90s")
    assert [send(world, data).changes for data in (every(), scheduled())] == [[], []]


def test_a_scheduled_job_runs_from_now_on_in_the_schedules_zone(world):
    send(world, cron("0 0 9 ? * MON *", timeZone="Asia/Taipei") | {"startTime": "2020-01-01T00:00:00.000Z"})
    assert send(world, scheduled()).starts_at_once == 0
    assert world.trigger(name="ping").next_fire_at == utc("2026-06-08 01:00")


def test_its_triggers_survive_the_jobs_redeploy_and_follow_or_pin_its_revision(world):
    send(world, every())
    send(world, scheduled({"pid": "job", "revision": "latest"}, {"pid": "job", "revision": 1}))
    world.deploy({"jobs": [job(shell="changed", triggers=[])]}, prune=True)
    assert {t.name: t.revision.number for t in Trigger.objects.live()} == {"ping": 2, "ping-2": 1}


def test_a_file_cannot_overwrite_its_trigger(world):
    send(world, every())
    send(world, scheduled())
    with pytest.raises(InvalidInput, match="scheduled job ping"):
        world.deploy({"jobs": [job(triggers=[{"name": "ping", "every": 5}])]})


def test_a_pid_that_is_taken_out_loses_its_trigger_and_deleting_takes_the_rest(world):
    send(world, every())
    send(world, scheduled({"pid": "job"}, {"pid": "other"}))
    assert changes(send(world, scheduled())) == ["deleted trigger other/ping"]
    world.work("+1s")
    assert changes(edit.delete_scheduled_job("ping", ADMIN, world.now)) == ["deleted trigger job/ping"]
    assert world.history() == ["12:00 succeeded"]


def test_a_scheduled_job_that_its_file_no_longer_declares_is_left_over_or_pruned(world):
    send(world, every())
    send(world, scheduled())
    renamed = scheduled() | {"name": "pong"}
    assert ("trigger", "job/ping") in send(world, renamed).leftovers
    pruned = deploy([DefinitionFile.read(renamed, "loc.yaml", "loc.yaml")], ADMIN, world.now, prune=True)
    assert changes(pruned) == ["deleted trigger job/ping"]


@pytest.mark.parametrize(
    ("data", "field"),
    [
        (scheduled(schedule="00000000-0000-0000-0000-000000000000"), "scheduleId"),
        (scheduled({"pid": "job"}, {"pid": "nobody"}), "dataProcessPids[1].pid"),
        (scheduled({"pid": "job"}, {"pid": "other", "revision": 2}), "dataProcessPids[1].revision"),
        (scheduled({"pid": "job", "revision": "newest"}), "dataProcessPids[0].revision"),
        (every(unit="Week"), "repeatInterval.payload.unit"),
        (every(count=0), "repeatInterval.payload.count"),
        (every(count=10**8, unit="Day"), "repeatInterval.payload.count"),
        (cron("61 * * * *"), "repeatInterval.payload.expression"),
        (cron("* * * * *", timeZone="Mars/Base"), "repeatInterval.payload.timeZone"),
        (every() | {"endTime": "2020-01-01T00:00:00Z"}, "endTime"),
        (every() | {"starttime": "2030-01-01"}, "starttime"),
    ],
)
def test_a_fault_is_named_in_the_formats_own_words_and_saves_nothing(world, data, field):
    send(world, every())
    before = stored()
    with pytest.raises(InvalidInput) as refused:
        send(world, data)
    assert [(problem.file, problem.field) for problem in refused.value.problems] == [("loc.yaml", field)]
    assert stored() == before
