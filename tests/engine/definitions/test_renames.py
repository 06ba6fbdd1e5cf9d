import pytest

from schedapp.engine.definitions import edit
from schedapp.engine.definitions.deploy import deploy
from schedapp.engine.definitions.deploy.suspensions import suspend_triggers
from schedapp.engine.scheduling.pause import pause_triggers, skip_fire
from schedapp.models import Calendar, Job, Pool, Schedule, Trigger
from schedapp.models.references import RESOURCE_MODELS
from schedapp.reports.catalog.export import export_definitions
from schedapp.reports.history.why import explain
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.problems import Conflict, InvalidInput, NotFound
from tests.engine.definitions.test_changes import changes, stored
from tests.support.world import ADMIN, utc

OLD = """
    pools: [{name: db, slots: 1}]
    calendars: [{name: uk, blackouts: [{from: 2026-06-02, name: Freeze}]}]
    schedules: [{name: hourly, cron: 0 * * * *, calendar: uk, jitter: 30m}]
    jobs:
      - {name: job, shell: "true", pool: db, triggers: [{name: t, schedule: hourly}]}
      - {name: own, shell: "true", triggers: [{name: t, every: 1h, calendar: uk, missed: all}]}
"""
NEW = """
    pools: [{name: store, renamed_from: db, slots: 1}]
    calendars: [{name: office, renamed_from: uk, blackouts: [{from: 2026-06-02, name: Freeze}]}]
    schedules: [{name: often, renamed_from: hourly, cron: 0 * * * *, calendar: office, jitter: 30m}]
    jobs:
      - {name: job, shell: "true", pool: store, triggers: [{name: u, renamed_from: t, schedule: often}]}
      - {name: own, shell: "true", triggers: [{name: t, every: 1h, calendar: office, missed: all}]}
"""


def cursors():
    return list(Trigger.objects.order_by("id").values_list("id", "active", "anchor", "next_fire_at", "jitter"))


def test_a_file_renames_everything_at_once_and_no_fire_moves(world):
    world.deploy(OLD)
    world.set("+3h")  # What is owed stays owed.
    before, uuid, everything = cursors(), Schedule.objects.named().get().uuid, stored()
    world.deploy(NEW, dry_run=True)
    assert stored() == everything
    result = world.deploy(NEW)
    renamed = ["pool store", "calendar office", "schedule often", "trigger job/u"]
    assert (changes(result), result.leftovers) == ([f"updated {name}" for name in renamed], [])
    assert (cursors(), Schedule.objects.named().get().uuid) == (before, uuid)
    assert world.deploy(NEW).changes == []
    assert "renamed_from" not in str(export_definitions())
    world.work()
    assert world.history("own") == ["13:00 succeeded", "14:00 succeeded", "15:00 succeeded"]
    assert "Freeze" in explain(world.trigger("own"), "2026-06-02 09:00", world.now).answers[0].sentence


def test_a_trigger_keeps_its_pause_and_its_skipped_fire_when_its_job_is_renamed_too(world):
    trigger = world.schedule(cron="0 * * * *")
    skip_fire(trigger, utc("2026-06-01 15:00"), ADMIN, world.now)
    pause_triggers([trigger], ADMIN, world.now)
    renamed = {"name": "u", "renamed_from": "t", "cron": "0 * * * *"}
    world.deploy({"jobs": [{"name": "new", "renamed_from": "job", "shell": "true", "triggers": [renamed]}]})
    kept = Trigger.objects.get()
    assert (str(kept), kept.active, kept.pauses.count()) == ("new/u", False, 2)


@pytest.mark.parametrize("in_file", [{"name": "t"}, {"name": "v"}, {"name": "w", "renamed_from": "t"}])
def test_a_trigger_renamed_by_hand_stays_paused_whatever_its_file_then_calls_it(world, in_file):
    pause_triggers([world.schedule(every="1h")], ADMIN, world.now)
    for name in "uv":
        edit.save_trigger(world.job(), {"name": name, "every": "1h"}, ADMIN, world.now, trigger=Trigger.objects.get())
    world.deploy({"jobs": [{"name": "job", "shell": "true", "triggers": [in_file | {"every": "1h"}]}]})
    assert list(Trigger.objects.values_list("name", "active")) == [(in_file["name"], False)]


def test_a_pools_limit_holds_for_runs_and_revisions_from_before_the_rename(world):
    steps = [{"name": "a", "shell": "true"}, {"name": "b", "shell": "true", "needs": "a"}]
    world.deploy({"pools": {"db": 1}, "jobs": [{"name": "job", "pool": "db", "steps": steps}]})
    world.start(), world.start()
    [running], version = world.claim(), world.job().version
    edit.save_shared("pools", {"name": "store", "slots": 1}, ADMIN, world.now, old_name="db")
    assert world.claim() == []
    world.finish(running)
    assert len(world.claim()) == 1
    assert (world.job().current.definition["pool"], Pool.objects.get().source) == ("store", "jobs.yaml")
    with pytest.raises(Conflict):
        edit.save_job(
            {"name": "job", "shell": "true", "pool": "db"}, ADMIN, world.now, job=world.job(), version=version
        )


def test_the_retry_of_a_step_that_ran_during_the_rename_is_held_by_the_pool(world):
    world.deploy({"pools": {"db": 1}, "jobs": [{"name": "job", "shell": "true", "pool": "db", "retries": 1}]})
    world.start()
    running = world.claim()
    edit.save_shared("pools", {"name": "store", "slots": 0}, ADMIN, world.now, old_name="db")
    world.finish(running, "failed", "It broke.")
    assert (world.work("+1h"), world.steps()) == ([], {"main": "queued"})


def test_a_renamed_calendar_still_reaches_the_schedules_that_name_it(world):
    world.deploy(OLD)
    edit.save_shared("calendars", {"name": "office", "blackouts": ["2026-06-01"]}, ADMIN, world.now, old_name="uk")
    assert world.trigger("own").written()["calendar"] == ["office"]
    assert {trigger.next_due_at for trigger in Trigger.objects.all()} == {utc("2026-06-02 00:00")}
    with pytest.raises(InvalidInput, match="still used"):
        edit.delete(Calendar.objects.get(), ADMIN, world.now)


@pytest.mark.parametrize(
    ("text", "source", "refusal"),
    [
        ("pools: [{name: db, slots: 1}, {name: new, renamed_from: db, slots: 1}]", "jobs.yaml", "still declared"),
        ("pools: [{name: new, renamed_from: db, slots: 1}]", "other.yaml", "belongs to the source"),
        (OLD.replace("hourly}]", "hourly}, {name: u, renamed_from: t, every: 1h}]"), "jobs.yaml", "still declared"),
        (OLD.replace("name: t, schedule", "name: u, renamed_from: t, schedule"), "other.yaml", "belongs to the source"),
    ],
)
def test_what_is_still_declared_or_is_anothers_is_not_renamed(world, text, source, refusal):
    world.deploy(OLD)
    before = stored()
    with pytest.raises(InvalidInput, match=refusal):
        world.deploy(text, source)
    assert stored() == before


def test_a_rename_takes_no_other_things_name_and_creates_nothing(world):
    world.deploy("pools: {a: 1, b: 2}")
    with pytest.raises(InvalidInput, match="taken"):
        edit.save_shared("pools", {"name": "b", "slots": 1}, ADMIN, world.now, old_name="a")
    with pytest.raises(NotFound):
        edit.save_shared("pools", {"name": "c", "slots": 1}, ADMIN, world.now, old_name="absent")
    assert dict(Pool.objects.values_list("name", "slots")) == {"a": 1, "b": 2}


def test_the_api_renames_with_another_name_in_the_body(api, world):
    world.deploy(OLD)
    client = api("editor")
    for path in ("pools/db", "calendars/uk", "schedules/hourly", "jobs/job/triggers/t"):
        body = client.get(f"/api/v1/{path}").json()["definition"] | {"name": "new"}
        [change] = client.put(f"/api/v1/{path}", body, content_type="application/json").json()["changes"]
        assert change["fields"] == ["name"]
    assert client.get("/api/v1/jobs/job/triggers/new").json()["schedule"] == "new"


def rename_job(world, old, new):
    edit.save_job(world.job(old).written() | {"name": new}, ADMIN, world.now, job=world.job(old))


def test_a_job_renamed_by_hand_gets_its_name_back_and_stays_paused(world):
    world.deploy(OLD)
    pause_triggers(Trigger.objects.all(), ADMIN, world.now)
    rename_job(world, "job", "second")
    rename_job(world, "second", "third")
    assert world.deploy(OLD).leftovers == []
    assert sorted(job.name for job in Job.objects.all()) == ["job", "own"]
    assert world.work("+3h") == []


def test_a_former_name_is_free_once_the_file_has_the_new_one(world):
    world.deploy(OLD)
    rename_job(world, "own", "mine")
    world.deploy(OLD.replace("name: own", "name: mine"))
    assert world.deploy(OLD).leftovers == [("job", "mine")]


@pytest.mark.parametrize(
    ("key", "old", "data"),
    [("pools", "db", {"slots": 1}), ("calendars", "uk", {"weekends": True}), ("schedules", "hourly", {"every": "2h"})],
)
def test_what_is_shared_and_renamed_by_hand_is_not_split_in_two_by_its_file(world, key, old, data):
    world.deploy(OLD)
    edit.save_shared(key, data | {"name": "new"}, ADMIN, world.now, old_name=old)
    assert world.deploy(OLD).leftovers == []
    assert [row.name for row in RESOURCE_MODELS[key].objects.exclude(name=None)] == [old]


def test_a_scheduled_jobs_trigger_renamed_by_hand_stays_paused(world):
    world.deploy("{schedules: {s: {every: 1h}}, jobs: [{name: job, shell: x}]}")
    processes = [{"pid": str(world.job().uuid), "revision": "latest"}]
    data = {"name": "t", "scheduleId": str(Schedule.objects.get().uuid), "dataProcessPids": processes}
    files = [DefinitionFile.read(data, "scheduled.yaml", "scheduled.yaml", None)]
    deploy(files, ADMIN, world.now)
    pause_triggers([world.trigger()], ADMIN, world.now)
    edit.save_trigger(world.job(), {"name": "u", "schedule": "s"}, ADMIN, world.now, trigger=world.trigger())
    deploy(files, ADMIN, world.now)
    assert [(trigger.name, trigger.active) for trigger in Trigger.objects.all()] == [("t", False)]


def test_renaming_a_schedule_whose_file_has_gone_does_not_reinstate_its_triggers(world):
    world.deploy("schedules: {s: {every: 1h}}", source="gone.yaml")
    world.deploy("jobs: [{name: job, shell: x, triggers: [{name: t, schedule: s}]}]")
    suspend_triggers(["gone.yaml"], [], ADMIN, world.now)
    edit.save_shared("schedules", {"name": "new", "every": "1h"}, ADMIN, world.now, old_name="s")
    assert world.work("+1h") == []
    world.deploy("schedules: {s: {every: 1h}}", source="gone.yaml")
    assert len(world.work("+1h")) == 1


def test_another_sources_trigger_is_not_renamed_unasked(world):
    world.deploy(OLD)
    with pytest.raises(InvalidInput, match="belongs to the source"):
        world.deploy(OLD.replace("name: t, schedule", "name: u, renamed_from: t, schedule"), source="other")
