"""Triggers that follow other jobs."""

from datetime import timedelta

import pytest

from schedapp.engine.definitions import edit
from schedapp.engine.operations.backfill import start_backfill
from schedapp.engine.operations.backfill_plan import plan_backfill
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.engine.operations.downstream import start_downstream
from schedapp.engine.scheduling import events
from schedapp.engine.scheduling.pause import end_pause, pause_triggers
from schedapp.engine.storage.prune import prune
from schedapp.engine.storage.restore_guard import BACKUP_MARK, hold_if_restored
from schedapp.models import Follow, Handover, Pause, Run, Setting, Trigger
from schedapp.models.trigger_status import resumable
from schedapp.reports.catalog.export import export_definitions
from schedapp.reports.health.stalls.late import delays_before_start, late_trigger_ids
from schedapp.reports.history.why import explain
from schedapp.sdk.connectors.celery_task import connector as celery_connector
from schedapp.services.worker.tasks import prepare_task
from schedapp.spec.alerts import AlertSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN


def job(name, trigger=None, **keys):
    action = {} if keys.keys() & {"steps", "python"} else {"shell": "true"}
    return {"name": name, **action, **keys, "triggers": [{"name": "t", **trigger}] if trigger else []}


def chain(world, after="a", upstream=None, **trigger):
    jobs = [job("a", {"cron": "0 * * * *"}, **upstream or {}), job("b"), job("job", {"after": after, **trigger})]
    world.deploy({"jobs": jobs})


def end(world, name, state="succeeded", **outcome):
    """Run a job by hand, and leave what follows it in the queue."""
    run = world.start(name)
    claimed = world.claim()
    world.finish([each for each in claimed if each.run.id == run.pk], state, **outcome)
    world.finish([each for each in claimed if each.run.id != run.pk])
    run.refresh_from_db()
    return run


def outputs(world):
    return [prepare_task(attempt, world.now).context["outputs"] for attempt in world.claim()]


def test_it_inherits_the_due_time_interval_and_output_and_is_not_late(world):
    chain(world)
    world.tick("+1h")
    [attempt] = world.claim()
    world.set("+30m").finish(attempt, output={"rows": 3})
    [run] = world.runs()
    assert (f"{run.interval_start:%H:%M}", f"{run.scheduled_for:%H:%M}") == ("12:00", "13:00")
    assert run.created_by == f"run {attempt.run.id} of a"
    assert late_trigger_ids(world.now) == set()
    assert outputs(world) == [{"a": {"rows": 3}}]
    assert delays_before_start(world.runs()[0], [AlertSpec.parse({})]) == []


def test_the_date_is_the_same_all_down_a_chain(world):
    first = job("a", {"cron": "0 2 * * *", "timezone": "Asia/Tokyo"})
    world.deploy({"jobs": [first, job("b", {"after": "a"}), job("c", {"after": "b", "timezone": "Europe/London"})]})
    dates = [prepare_task(attempt, world.now).variables["SCHEDAPP_DATE"] for attempt in world.work("+5h")]
    assert dates == ["2026-06-02"] * 3


def test_the_output_of_several_steps_is_by_name_and_outlives_a_clear(world):
    chain(world, upstream={"steps": [{"name": "x", "shell": "true"}, {"name": "y", "shell": "true"}]})
    first = end(world, "a", output=1)
    clear_run(first, ADMIN, world.now)
    assert {"a": {"x": 1, "y": 1}} in outputs(world)


def test_several_jobs_fire_once_each_has_ended_with_the_latest_of_each(world):
    chain(world, ["a", "b"])
    end(world, "a", output=1)
    end(world.set("+1m"), "a", output=2)
    assert world.runs() == []
    assert "still waits for b" in str(explain(world.trigger(), "today", world.now).answers)
    end(world.set("+1m"), "b", output=3)
    assert outputs(world) == [{"a": 2, "b": 3}]
    end(world, "b")
    assert world.history() == ["12:02 running"]


@pytest.mark.parametrize(("state", "count"), [("succeeded", 1), ("failed", 1), ("any", 4)])
def test_which_ends_count(world, state, count):
    chain(world, {"jobs": "a", "state": state})
    for ending in ("succeeded", "failed", "skipped", "cancelled"):
        end(world, "a", ending)
    cancel_run(world.start("a"), ADMIN, world.now)  # It never began.
    assert len(world.runs()) == count


def test_a_failure_that_is_retried_is_no_end(world):
    chain(world, {"jobs": "a", "state": "any"}, {"retries": 1, "retry_delay": 1})
    end(world, "a", "failed")
    assert world.runs() == []
    world.work("+1m")
    assert len(world.runs()) == 1


def test_ends_in_one_batch_with_one_due_time_each_get_a_run_until_max_fires(world):
    chain(world, max_fires=2)
    for _ in range(3):
        world.start("a")
    world.work()
    assert [(run.state, run.cause) for run in world.runs()] == [("succeeded", "")] * 2 + [("skipped", "ended")]
    assert export_definitions()["exported"] == {"inactive": ["job/t"]}
    pause_triggers(Trigger.objects.all(), ADMIN, world.now)
    assert list(resumable(Trigger.objects.all())) == [world.trigger("a")]


def test_a_long_chain_that_ends_at_once_needs_no_deep_stack(world):
    closed = {"from": "01:00", "to": "02:00", "outside": "skip"}
    waits = {"steps": [{"name": "w", "wait_for": {"job": "j0"}}]}
    jobs = [job(f"j{n}", {"after": f"j{n - 1}"}, **waits) for n in range(1, 130)]
    world.deploy({"jobs": [job("j0"), *jobs, job("job", {"after": "j129"}, window=closed)]})
    end(world, "j0")
    assert world.history() == ["12:00 skipped"]


@pytest.mark.parametrize("asked", [False, True])
def test_a_backfill_or_a_clear_goes_downstream_only_if_asked(world, asked):
    chain(world)
    for reprocess in ("none", "all"):
        plan = plan_backfill(world.trigger("a"), "2026-06-01 10:00", "2026-06-01 11:00", reprocess, world.now)
        start_backfill(plan, ADMIN, world.now, downstream=asked)
        world.work()
    clear_run(world.runs("a")[0], ADMIN, world.now, downstream=asked)
    world.work()
    assert world.history() == (["10:00 succeeded"] * 3 + ["11:00 succeeded"] * 2 if asked else [])
    assert asked or "starts nothing unless asked" in str(explain(world.trigger(), "today", world.now).answers)


def test_a_marked_run_is_passed_on_when_asked_and_only_once(world):
    chain(world)
    run = end(world, "a", "failed")
    with pytest.raises(InvalidInput, match="No trigger follows"):
        start_downstream(run, ADMIN, world.now)
    mark_step(run, "main", "succeeded", ADMIN, world.now)
    assert world.runs() == []
    start_downstream(run, ADMIN, world.now)
    with pytest.raises(InvalidInput, match="already counted"):
        start_downstream(run, ADMIN, world.now)
    assert len(world.runs()) == 1


def test_a_cached_step_runs_again_for_another_output(world):
    world.deploy({"jobs": [job("a"), job("job", {"after": "a"}, python="m:f", cache=True)]})
    ran = []
    for output in (1, 1, 2):
        end(world, "a", output=output)
        ran.append(len(world.work()))
    assert ran == [1, 0, 1]


def test_why_dates_a_run_that_is_for_an_earlier_day(world):
    chain(world)
    world.work("+1h", fail=["main"])
    clear_run(world.runs("a")[0], ADMIN, world.set(world.now + timedelta(days=1)).now, downstream=True)
    world.finish(world.claim())
    assert explain(world.trigger(), "13:00", world.now).sentence.endswith("of a, and is for Mon 1 Jun 2026.")


def test_why(world):
    chain(world)

    def why(at):
        return explain(world.trigger(), at, world.now).sentence

    world.work("+1h", fail=["main"])
    assert "of a failed, which does not count (It broke)" in why("13:00")
    assert "No run of a was due or ended then" in why("12:30")
    pause_triggers([world.trigger()], ADMIN, world.now)
    world.work("+1h")
    assert why("14:00").startswith("The 14:00 UTC run was skipped: paused by admin. It came from run ")


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ({"after": "aa"}, "there is no job 'aa'; did you mean"),
        ({"after": "job"}, "job after job"),
        ({"after": "a/t"}, "follows a job, whatever started it; write 'a'"),
        ({"after": []}, "at least 1"),
        ({"after": "a", "cron": "@daily"}, "either after or cron"),
        ({"after": "a", "overlap": "skip"}, "never dropped"),
        ({"after": "a", "jitter": 5}, "no effect with after"),
        ({"after": ["a-b", "a.b"]}, "would share"),
    ],
)
def test_what_is_refused(world, trigger, message):
    with pytest.raises(InvalidInput, match=message):
        world.deploy({"jobs": [job("a"), job("job", trigger)]})


def test_a_files_defaults_give_an_event_only_what_applies(world):
    defaults = {"timezone": "Asia/Tokyo", "overlap": "skip", "missed": "all", "on_gap": "skip"}
    world.deploy({"defaults": defaults, "jobs": [job("a"), job("job", {"after": "a"})]})
    assert world.trigger().written() == {"name": "t", "timezone": "Asia/Tokyo", "after": {"jobs": ["a"]}}


def test_a_cycle_is_refused_across_files_and_edits_but_a_link_can_be_turned_round(world):
    chain(world)
    with pytest.raises(InvalidInput, match="would start each other"):
        edit.save_trigger(world.job("a"), {"name": "back", "after": "job"}, ADMIN, world.now)
    world.deploy({"jobs": [job("c", {"after": "job"})]}, "other.yaml")
    with pytest.raises(InvalidInput, match="would start each other"):
        world.deploy({"jobs": [job("a", {"after": "c"}), job("job", {"after": "a"})]})
    world.deploy({"jobs": [job("a", {"after": "c"}), job("job")]})
    assert {(str(link.trigger), link.job.name) for link in Follow.objects.all()} == {("a/t", "c"), ("c/t", "job")}


def test_a_followed_job_is_renamed_or_deleted_only_with_its_followers(world):
    chain(world, ["a", "b"])
    end(world, "a", output=1)
    with pytest.raises(InvalidInput, match="job/t follows a, which would be gone"):
        edit.delete(world.job("a"), ADMIN, world.now)
    with pytest.raises(InvalidInput, match="job/t follows a, which would be gone"):
        world.deploy({"jobs": [job("z", renamed_from="a")]})
    world.deploy({"jobs": [job("z", renamed_from="a"), job("job", {"after": ["z", "b"]})]})
    end(world, "b", output=2)
    assert outputs(world) == [{"z": 1, "b": 2}]
    assert world.deploy(export_definitions()).changes == []
    world.deploy({"jobs": []}, prune=True)
    assert not Follow.objects.exists()


def test_retention_keeps_a_run_while_its_output_may_be_read(world, monkeypatch):
    from schedapp.models.queries import pruning

    monkeypatch.setattr(pruning, "_IS_OLD", "r.finished_at < ?")  # As if each job had many newer runs.
    chain(world, ["a", "b"])
    end(world, "a")
    held = end(world, "a", output=1)
    list(prune(world.set("+4000d").now))
    assert list(Run.objects.all()) == [held]
    end(world, "b")
    assert [each["a"] for each in outputs(world)] == [1]
    cancelled = world.runs()[0]
    Run.objects.filter(pk=cancelled.pk).update(state="failed", finished_at=world.now)
    for _ in range(2):
        list(prune(world.set("+4000d").now))
    assert not Run.objects.exists()
    assert not Handover.objects.exists()


def test_a_run_that_retention_keeps_for_a_follower_keeps_its_items(world, monkeypatch):
    monkeypatch.setattr("schedapp.models.queries.pruning._IS_OLD", "r.finished_at < ?")
    chain(world, upstream={"for_each": ["x", "y"]})
    run = world.start("a")
    world.tick()
    world.finish(world.claim())
    list(prune(world.set("+4000d").now))
    assert run.attempts.filter(item__gt=0).count() == 2


@pytest.mark.parametrize(("parameters", "sent"), [([], {}), (["extract", "other"], {"extract": 7}), (None, {})])
def test_a_celery_task_is_sent_an_upstream_output_only_if_it_has_the_parameter(world, monkeypatch, parameters, sent):
    monkeypatch.setattr(celery_connector, "keywords_of", lambda *_: parameters)
    connector = {"type": "celery", "config": {"task": "load", "broker": "memory://"}}
    follower = {"name": "job", "connector": connector, "triggers": [{"name": "t", "after": "etl.extract"}]}
    world.deploy({"jobs": [job("etl.extract"), follower]})
    end(world, "etl.extract", output=7)
    [attempt] = world.claim()
    assert celery_connector._keywords(None, connector["config"], prepare_task(attempt, world.now).context, {}) == sent


def test_a_follower_fans_out_over_the_upstream_output(world):
    follower = job("job", {"after": "etl.list-all"}, for_each={"input": "list_all"})
    world.deploy({"jobs": [job("etl.list-all"), follower]})
    end(world, "etl.list-all", output=["x", "y"])
    world.tick()
    contexts = [prepare_task(attempt, world.now).context for attempt in world.claim()]
    assert [(each["item"], each["outputs"]) for each in contexts] == [("x", {}), ("y", {})]


def test_the_output_of_a_fan_out_is_its_list(world):
    chain(world, upstream={"for_each": ["x", "y"]})
    world.start("a")
    world.tick()
    world.finish(world.claim(), output=1)
    world.tick()
    assert outputs(world) == [{"a": [1, 1]}]


def test_after_a_run_by_hand_a_wait_takes_the_last_due_time_and_blocks_no_later_run(world):
    waits = {"steps": [{"name": "w", "wait_for": {"job": "rates"}}]}
    hourly = [job(name, {"cron": "0 * * * *"}) for name in ("a", "rates")]
    world.deploy({"jobs": [*hourly, job("b", {"after": "a"}), job("job", {"after": "b"}, **waits)]})
    world.work("+1h")
    world.set("+10m").start("a")
    world.work()
    assert world.history() == ["13:00 succeeded", "13:10 succeeded"]
    clear_run(world.runs()[1], ADMIN, world.now)
    world.work("+50m")
    assert world.history() == ["13:00 succeeded", "13:10 succeeded", "14:00 succeeded"]


def test_a_fault_downstream_is_recorded_and_spares_the_rest(world, monkeypatch):
    world.deploy({"jobs": [job("a"), *(job(name, {"after": "a"}) for name in ("b", "job", "c"))]})
    monkeypatch.setattr(events, "refusal_of", lambda trigger, _: 1 / 0 if trigger.job.name == "job" else None)
    assert end(world, "a", output=7).state == "succeeded"
    assert [world.history(name) for name in ("b", "job", "c")] == [
        ["12:00 queued"],
        ["12:00 skipped"],
        ["12:00 queued"],
    ]
    [record] = world.runs()
    assert "ZeroDivisionError" in world.trigger().problem
    assert "ZeroDivisionError" in record.reason
    assert "ZeroDivisionError" in explain(world.trigger(), "12:00", world.now).sentence
    world.work()
    clear_run(record, ADMIN, world.now)
    world.tick()
    assert outputs(world) == [{"a": 7}]


def test_after_a_restore_an_end_that_may_have_been_used_does_not_count_again(world):
    chain(world, ["a", "b"])
    end(world, "a")
    Setting.write(BACKUP_MARK, "a time")
    hold_if_restored(world.now)
    end_pause(Pause.objects.get(), ADMIN, world.set("+1m").now)
    end(world.set("+1m"), "b")
    assert world.runs() == []
    end(world, "a")
    assert len(world.runs()) == 1


def test_a_run_that_reaches_its_run_timeout_counts_as_failed(world):
    chain(world, {"jobs": "a", "state": "failed"}, {"run_timeout": "1m"})
    world.start("a")
    world.tick("+2m")
    assert world.history() == ["12:00 queued"]
