"""Calls of Django tasks as runs, with the worker played by the test."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import django
import pytest
from django.db import connections, transaction

from schedapp.alerts.channels import set_channel
from schedapp.alerts.detect import detect
from schedapp.backends import InvalidTask, TaskResultDoesNotExist
from schedapp.engine.definitions import edit
from schedapp.engine.operations import task_calls
from schedapp.engine.operations.cancel import cancel_run
from schedapp.engine.operations.clear import clear_run, mark_step
from schedapp.engine.scheduling.pause import start_maintenance
from schedapp.engine.storage.prune import prune
from schedapp.engine.transactions import write_transaction
from schedapp.models import Alert, Event, Job, Run, sql
from schedapp.models.installation import Claimant
from schedapp.reports.health.problems import overview
from schedapp.spec.alerts import ChannelSpec
from schedapp.spec.problems import InvalidInput
from tests.support.world import ADMIN, World

if django.VERSION >= (6,):
    from django.tasks import task, task_backends
else:
    from django_tasks import task, task_backends

JOB, FUNCTION = f"{__name__}.greet", f"{__name__}:greet"


@task
def greet(*names, **options):
    pass


def use_backend(settings, **options):
    settings.TASKS = {"default": {"BACKEND": "schedapp.backends.TaskBackend", "QUEUES": [], "OPTIONS": options}}


@pytest.fixture(autouse=True)
def world(transactional_db, settings, monkeypatch):
    use_backend(settings)
    made = World()
    monkeypatch.setattr(task_calls, "current_time", lambda: made.now)
    monkeypatch.setattr(task_calls, "_applied", set())
    return made


def fresh(result):
    return greet.get_result(result.id)


def test_a_result_follows_its_run_through_a_retry(world, settings):
    use_backend(settings, retries=1)
    result = greet.using(priority=3, queue_name="mail").enqueue(("a", "b"), a=1, A="\0")
    assert fresh(result) == result
    assert (result.status, result.args, result.enqueued_at) == ("READY", [["a", "b"]], world.now)
    claimed = world.claim()
    assert (fresh(result).status, fresh(result).worker_ids) == ("RUNNING", ["worker"])
    world.finish(claimed, "lost", "Its worker died.")
    assert (fresh(result).status, [error.traceback for error in fresh(result).errors]) == (
        "READY",
        ["Its worker died."],
    )
    world.tick("+30s")
    world.finish(world.claim(), output={"sent": 2})
    result.refresh()
    assert (result.return_value, result.attempts, result.finished_at) == ({"sent": 2}, 2, world.now)


def test_calls_are_claimed_by_priority_and_only_on_their_queue(world):
    for priority, queue in [(-1, "default"), (0, "default"), (100, "mail"), (7, "default")]:
        greet.using(priority=priority, queue_name=queue).enqueue(priority)
    claimed = world.claim(worker=Claimant("worker", frozenset({"default"})))
    assert [attempt.run.settings["call"]["args"] for attempt in claimed] == [[7], [0], [-1]]
    assert "mail" in world.reason(world.runs(JOB)[2])


def test_a_delayed_call_keeps_its_arguments_through_an_edit_and_a_clear(world):
    result = greet.using(run_after=world.now + timedelta(hours=1), priority=2).enqueue("a", loudly=True)
    world.deploy({"jobs": [{"name": JOB, "python": FUNCTION, "timeout": 9, "inputs": {"other": 1}}]})
    assert world.work("+59m") == []
    [attempt] = world.work("+1m")
    clear_run(world.runs(JOB)[0], ADMIN, world.now)
    assert attempt.step.timeout == 9
    assert (fresh(result).status, fresh(result).args, fresh(result).kwargs) == ("READY", ["a"], {"loudly": True})


@pytest.mark.parametrize("delay", [timedelta(), timedelta(days=1)])
def test_a_cancelled_call_has_failed(world, delay):
    result = greet.using(run_after=world.now + delay).enqueue()
    cancel_run(world.runs(JOB)[0], ADMIN, world.now)
    result.refresh()
    assert (result.status, result.attempts) == ("FAILED", 0)
    assert [error.exception_class.__name__ for error in result.errors] == ["CancelledError"]


def test_a_job_follows_the_options_until_it_is_edited_and_comes_back_when_deleted(world, settings):
    def retries_with(**options):
        use_backend(settings, **options)
        greet.enqueue()
        return world.runs(JOB)[-1].revision.definition.get("retries")

    greet.enqueue()
    edit.put_trigger(world.job(JOB), "daily", {"cron": "0 8 * * *"}, ADMIN, world.now)
    assert retries_with(retries=2) == 2
    assert world.trigger(JOB, "daily").deleted_at is None
    edit.save_job(world.job(JOB).written() | {"retries": 5}, ADMIN, world.now, job=world.job(JOB))
    assert retries_with(retries=3) == 5
    edit.delete(world.job(JOB), ADMIN, world.now)
    assert retries_with(retries=3) == 3


def test_new_options_survive_the_rollback_of_the_first_call_under_them(world, settings):
    greet.enqueue()
    use_backend(settings, retries=4)
    with transaction.atomic():
        greet.enqueue(), greet.enqueue()
        transaction.set_rollback(True)
    greet.enqueue()
    assert [attempt.step.retries for attempt in world.claim()] == [0, 4]


def test_calls_leave_the_audit_log_alone():
    for _ in range(3):
        greet.enqueue()
    assert list(Event.objects.values_list("action", flat=True)) == ["job.created"]


@pytest.mark.parametrize("options", [{}, {"max_active_runs": 1}])
def test_a_rollback_leaves_no_call_and_its_id_names_no_other(world, settings, options):
    use_backend(settings, **options)
    with transaction.atomic():
        dropped = greet.enqueue("dropped")
        transaction.set_rollback(True)
    assert not Run.objects.exists()
    with transaction.atomic():
        greet.enqueue("first"), greet.enqueue("second")
    assert len(world.claim()) == options.get("max_active_runs", 2)
    for unknown in (dropped.id, "1", "", "9" * 30 + "-a", "1-\0"):
        with pytest.raises(TaskResultDoesNotExist):
            greet.get_result(unknown)


@pytest.mark.parametrize("options", [{}, {"max_active_runs": 1}])
def test_an_open_transaction_holds_up_no_writer_on_postgres(world, settings, options):
    def edit_and_work():
        try:
            sql.query("SET lock_timeout = '20s'")
            world.deploy({"jobs": [{"name": JOB, "python": FUNCTION, "retries": 1}]})
            return world.work()
        finally:
            connections.close_all()

    use_backend(settings, **options)
    with transaction.atomic(), ThreadPoolExecutor(1) as thread:
        greet.enqueue()
        if sql.is_postgres():
            assert thread.submit(edit_and_work).result() == []
    assert len(world.work()) == 1


def test_a_caller_that_holds_the_write_lock_does_not_wait_for_itself():
    with write_transaction():
        assert greet.enqueue().status == "READY"


def test_what_could_not_run_is_refused_and_leaves_nothing(world):
    for arguments, error in [(object(), TypeError), (float("nan"), InvalidInput), ("x" * 1_000_001, InvalidInput)]:
        with pytest.raises(error):
            greet.enqueue(arguments)
    with pytest.raises(InvalidInput, match="cannot hold '/'"):
        greet.using(queue_name="a/b").enqueue()
    with pytest.raises(InvalidTask, match=r"could not import this task as json\.dumps"):
        task(json.dumps).enqueue()
    assert not Job.objects.exists()
    world.deploy({"jobs": [{"name": JOB, "shell": "true"}]})
    with pytest.raises(InvalidInput, match="has no step that calls"):
        greet.enqueue()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("options", "said"), [({"retrys": 1}, "did you mean 'retries'"), ({"shell": "x"}, "OPTIONS.shell"), ({}, None)]
)
def test_the_system_check_names_a_wrong_option(settings, options, said):
    use_backend(settings, **options)
    assert [said in error.msg for error in task_backends["default"].check()] == ([True] if said else [])


def test_many_calls_do_not_bury_other_runs_and_the_successful_ones_go_after_a_week(world, pages):
    world.schedule(cron="0 8 * * *")
    manual = world.start()
    world.set("+1m")
    failed, oldest, *_ = [greet.enqueue(number) for number in range(60)]
    claimed = world.claim()
    world.finish(claimed.pop(1), "failed", "It broke.")
    world.finish(claimed)

    def listed(address):
        return [run for run, *_ in pages().get(address).context["rows"]]

    assert listed("/runs/") == [*world.runs(JOB)[:-11:-1], manual]
    assert len(listed("/runs/?kind=task")) == 50
    for _ in range(20):
        world.set("+1s")
        greet.enqueue()
    list(prune(world.now + timedelta(days=6)))
    assert fresh(oldest).status == "SUCCESSFUL"
    list(prune(world.now + timedelta(days=8)))
    assert (fresh(failed).status, len(world.runs(JOB)), world.runs()) == ("FAILED", 21, [manual])


def test_a_task_that_keeps_failing_among_successes_is_one_problem_and_no_flood_of_alerts(world):
    set_channel(ChannelSpec.parse({"name": "ops", "url": "json://127.0.0.1/", "default": True}), ADMIN, world.now)
    for state in ["failed", "failed", "succeeded"] * 10 + ["failed"]:
        world.set("+1s")
        greet.enqueue()
        world.finish(world.claim(), state)
        detect(world.now)
    assert list(Alert.objects.order_by("id").values_list("occasion", flat=True)) == ["failed", "recovered", "failed"]
    counts = overview(world.now, 5).counts
    assert (counts.problems, counts.failing_tasks, counts.failed_by_hand) == (1, 1, 0)


def test_maintenance_holds_calls(world):
    start_maintenance(ADMIN, world.now, world.now + timedelta(hours=1))
    greet.enqueue()
    assert (len(world.work("+59m")), len(world.work("+1m"))) == (0, 1)


def test_a_failure_that_is_marked_succeeded_has_no_return_value(world):
    result = greet.enqueue()
    world.finish(world.claim(), "failed", output={"exception_class_path": "builtins.OSError", "traceback": "..."})
    assert fresh(result).errors[0].exception_class is OSError
    mark_step(world.runs(JOB)[0], "main", "succeeded", ADMIN, world.now)
    assert fresh(result).return_value is None


def test_a_cache_tells_calls_apart_by_their_positional_arguments(world):
    world.deploy({"jobs": [{"name": JOB, "python": FUNCTION, "cache": True}]})
    greet.enqueue("a")
    world.finish(world.claim(), output="for a")
    same, other = greet.enqueue("a"), greet.enqueue("b")
    assert (fresh(same).return_value, fresh(other).status) == ("for a", "READY")
