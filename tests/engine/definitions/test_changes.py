"""What a redeploy does to jobs and triggers that exist."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.models import Event, Job, JobRevision, Pool, Schedule, Trigger
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from tests.support.world import ADMIN, utc


def job(name="job", triggers=({"every": "1h"},), **keys):
    return {"name": name, "shell": "true", "triggers": [{"name": "t", **each} for each in triggers], **keys}


def changes(result):
    return [f"{change.action} {change.kind} {change.name}" for change in result.changes]


def stored():
    return [list(model.objects.order_by("pk").values()) for model in (Job, JobRevision, Trigger, Schedule, Pool, Event)]


EVERYTHING = """
    pools: {db: 2}
    calendars: [{name: closed, weekends: true}]
    schedules: [{name: nightly, cron: "0 2 * * *", calendar: closed}]
    defaults: {retries: 1, timezone: Europe/London}
    jobs:
      - {name: one, shell: "true", pool: db, triggers: [{name: t, schedule: nightly}, {name: u, every: 90s, jitter: 9}]}
      - name: two
        steps: [{name: a, wait_for: one}, {name: b, needs: a, shell: "true"}]
        triggers: {name: t, at: 2030-01-01 09:00}
"""


def test_repeating_a_deploy_changes_nothing(world):
    world.deploy(EVERYTHING, folder="/srv")
    before = stored()
    assert world.set("+10s").deploy(EVERYTHING, folder="/srv").changes == []
    assert stored() == before


def test_a_dry_run_says_what_the_deploy_does_and_saves_nothing(world):
    before, rehearsed = stored(), world.deploy(EVERYTHING, dry_run=True)
    assert stored() == before
    assert changes(rehearsed) == changes(world.deploy(EVERYTHING))
    assert len(rehearsed.changes) == 8


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ({"pool": "bd"}, "jobs[1].pool"),
        ({"code": "0" * 64, "shell": None, "python": "a:b"}, "jobs[1].code"),
        ({"shell": None, "wait_for": "nobody"}, "jobs[1].wait_for.job"),
        ({"triggers": [{"schedule": "none"}]}, "jobs[1].triggers[0].schedule"),
        ({"triggers": [{"every": 5, "calendar": "none"}]}, "jobs[1].triggers[0].calendar"),
        ({"triggers": [{"at": "2020-01-01"}]}, "jobs[1].triggers[0].at"),
        ({"triggers": [{"every": 5, "revision": 7}]}, "jobs[1].triggers[0].revision"),
    ],
)
def test_one_fault_saves_nothing_and_names_its_field(world, fault, field):
    world.deploy({"jobs": [job()]})
    before = stored()
    with pytest.raises(InvalidInput) as refused:
        world.deploy({"pools": {"db": 1}, "jobs": [job(shell="changed"), job("faulty", **fault)]})
    assert [(problem.file, problem.field) for problem in refused.value.problems] == [("jobs.yaml", field)]
    assert stored() == before


@pytest.mark.parametrize(
    "jobs",
    [
        [job("new", renamed_from="job")],
        [job(triggers=[{"every": "1h", "inputs": {"x": 1}}])],
        [job(triggers=[{"every": "60m"}], shell="changed")],
        [job(), job("other")],
    ],
    ids=["rename", "inputs", "command", "another job"],
)
def test_an_edit_to_anything_but_the_schedule_leaves_the_next_fire(world, jobs):
    world.deploy({"jobs": [job()]})
    trigger = world.trigger()
    assert world.set("+40m").deploy({"jobs": jobs}).changes
    trigger.refresh_from_db()
    assert trigger.next_fire_at == utc("2026-06-01 13:00")


@pytest.mark.parametrize(("old", "new", "first"), [(9, 12, "06-02 12:00"), (23, 5, "06-02 05:00")])
def test_a_new_schedule_applies_from_now_on(world, old, new, first):
    world.set("2026-06-01 12:59").schedule(cron=f"0 {old} * * *")
    world.set("2026-06-01 13:00").schedule(cron=f"0 {new} * * *")
    for moment in ("2026-06-01 13:00", "2026-06-01 23:00", f"2026-{first}"):
        world.work(moment)
    assert world.history(clock="%m-%d %H:%M") == [f"{first} succeeded"]


def test_due_times_that_passed_before_an_edit_are_accounted_for(world):
    world.schedule(cron="* * * * *", missed="skip")
    world.set("2026-06-01 12:05:30").schedule(cron="0 0 * * *", missed="skip")
    assert sum(run.count for run in world.runs()) == 5


@pytest.mark.parametrize("trigger", [{"every": "1h"}, {"every": "5m"}, {"every": "1h", "description": "new"}])
def test_a_redeploy_never_resumes_a_paused_trigger(world, trigger):
    pause_triggers([world.schedule(every="1h")], ADMIN, world.now)
    assert not world.set("+1m").schedule(**trigger).active
    assert world.work("+2h") == []


def test_a_large_catch_up_needs_a_yes(world):
    file = {"jobs": [job(triggers=[{"cron": "@daily", "start": "2026-01-01", "missed": "all"}])]}
    assert world.deploy(file, dry_run=True).starts_at_once == 152
    with pytest.raises(NeedsConfirmation, match="152 runs"):
        world.deploy(file)
    assert not Job.objects.exists()
    assert world.deploy(file, confirmed=True).starts_at_once == 152


def test_only_a_change_to_the_job_itself_makes_a_revision(world):
    for written in (job(), job(triggers=[{"every": 5}]), job(shell="changed")):
        world.deploy({"jobs": [written]})
    assert [revision.definition["shell"] for revision in JobRevision.objects.order_by("number")] == ["true", "changed"]


def test_a_pinned_trigger_keeps_its_revision(world):
    world.deploy({"jobs": [job(inputs={"x": 1})]})
    triggers = [{"every": "1h"}, {"name": "old", "every": "1h", "revision": 1}]
    world.deploy({"jobs": [job(shell="changed", inputs={"x": 2}, triggers=triggers)]})
    assert sorted(attempt.step.shell for attempt in world.work("+1h")) == ["changed", "true"]
    assert {run.trigger.name: run.settings["inputs"] for run in world.runs()} == {"t": {"x": 2}, "old": {"x": 1}}


def test_a_rename_keeps_id_and_history_and_can_stay_in_the_file(world):
    world.deploy({"jobs": [job()]})
    world.work("+1h")
    uuid, renamed = world.job().uuid, {"jobs": [job("new", renamed_from="job")]}
    assert changes(world.deploy(renamed)) == ["updated job new"]
    assert (world.job("new").uuid, world.history("new")) == (uuid, ["13:00 succeeded"])
    assert world.deploy(renamed).changes == []


def test_a_job_cannot_be_both_renamed_and_kept(world):
    world.deploy({"jobs": [job()]})
    with pytest.raises(InvalidInput, match="still declared"):
        world.deploy({"jobs": [job("new", renamed_from="job"), job()]})


def test_a_rename_can_take_a_deleted_jobs_name(world):
    world.deploy({"jobs": [job(), job("new")]})
    world.deploy({"jobs": [job()]}, prune=True)
    uuid = world.job().uuid
    world.deploy({"jobs": [job("new", renamed_from="job")]})
    assert world.job("new").uuid == uuid


def test_a_deleted_job_comes_back_with_its_history_and_replays_nothing(world):
    world.deploy({"jobs": [job(triggers=[{"cron": "@hourly"}])]})
    world.work("+1h")
    world.deploy({"jobs": []}, prune=True)
    assert world.work("+5h") == []
    revived = world.set("+10m").deploy({"jobs": [job(triggers=[{"cron": "@hourly"}])]})
    assert changes(revived) == ["created job job", "created trigger job/t"]
    world.work("2026-06-01 19:00")
    assert world.history() == ["13:00 succeeded", "19:00 succeeded"]


def test_a_dropped_trigger_is_deleted_with_its_unstarted_run(world):
    world.deploy({"jobs": [job()]})
    world.tick("+1h")
    assert changes(world.deploy({"jobs": [job(triggers=[])]})) == ["deleted trigger job/t"]
    assert world.work("+1h") == []
    assert world.history() == ["13:00 cancelled"]


@pytest.mark.parametrize(
    "first",
    [[], [job("new", renamed_from="first")], [{"name": "first", "steps": [{"name": "other", "shell": "true"}]}]],
    ids=["pruned", "renamed", "step gone"],
)
def test_what_another_job_waits_for_cannot_go(world, first):
    world.deploy({"jobs": [job("first")]})
    world.deploy({"jobs": [{"name": "second", "wait_for": {"job": "first", "step": "main"}}]}, source="other")
    with pytest.raises(InvalidInput, match="second waits for"):
        world.deploy({"jobs": first}, prune=True)


def test_queries_do_not_grow_with_the_number_of_jobs(world):
    def queries(size, shell):
        with CaptureQueriesContext(connection) as captured:
            world.deploy({"jobs": [job(f"job-{size}-{n}", shell=shell, labels={"a": "b"}) for n in range(size)]})
        return len(captured)

    for shell in ("true", "changed"):
        assert queries(2, shell) == queries(298, shell) < 45
    assert Trigger.objects.filter(revision__number=2, active=True).count() == 300
