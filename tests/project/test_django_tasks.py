"""The task backend in a real project, with `manage.py schedapp up` running."""

import json
from contextlib import closing

import django
import pytest
import redis

from tests.project.test_in_a_project import Project
from tests.support.installation import Installation, eventually  # noqa: F401 (so that --postgres repeats these)
from tests.support.servers import Redis, running

PACKAGE = "django.tasks" if django.VERSION >= (6,) else "django_tasks"
SETTINGS = """
TASKS = {
    "default": {"BACKEND": "schedapp.backends.TaskBackend", "QUEUES": ["default", "mail"]},
    "patient": {"BACKEND": "schedapp.backends.TaskBackend", "OPTIONS": {"retries": 2, "retry_delay": 0}},
    "hasty": {"BACKEND": "schedapp.backends.TaskBackend", "OPTIONS": {"timeout": 1}},
}
"""
TASKS = f"""
import json, logging, os, pathlib, time
from django.dispatch import receiver
from {PACKAGE} import task
from {PACKAGE}.signals import task_enqueued, task_finished, task_started
from people.models import Customer

class Declined(Exception):
    pass

@receiver([task_enqueued, task_started, task_finished])
def note(sender, task_result, **_):
    with open(f"signals-{{task_result.id}}", "a") as file:
        print(sender.__name__, task_result.status, file=file)

@task(queue_name="mail", priority=5)
def count(base, /, *more, scale=1):
    logging.getLogger("people").info("counting")
    return {{"total": (Customer.objects.count() + base + sum(more)) * scale}}

@task
async def count_later(fail=False):
    if fail:
        raise Declined
    return await Customer.objects.acount(), os.getpid()

@task(takes_context=True, backend="patient")
def charge(context, succeed_at):
    if context.attempt < succeed_at:
        raise Declined(f"try {{context.attempt}}")
    result = context.task_result
    return result.id, result.status, [error.exception_class.__name__ for error in result.errors]

@task
def meet(mine, theirs):
    pathlib.Path(mine).touch()
    while not pathlib.Path(theirs).exists():
        time.sleep(0.01)

@task
def misbehave(how):
    return eval(how)
"""
PRELUDE = """
import json, pathlib, time
from people.tasks import *
from schedapp.models import *

def ended(result):
    until = time.monotonic() + 90
    while not result.is_finished:
        assert time.monotonic() < until, result
        time.sleep(0.02)
        result.refresh()
    return result

def log(result):
    chunks = LogChunk.objects.filter(attempt__run=result.id.split("-")[0]).order_by("id")
    return b"".join(chunk.data for chunk in chunks).decode()

def signals(result):
    return pathlib.Path(f"signals-{result.id}").read_text().replace("TaskBackend ", "").split()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("shop"), SETTINGS)) as made:
        made.write("people/tasks.py", TASKS)
        made.migrate()
        made.serve("up")
        yield made


def printed(project, code):
    return json.loads(project.shell(PRELUDE, code).splitlines()[-1])


def test_a_call_runs_on_its_queue_with_the_projects_models_and_a_log(project):
    found = printed(
        project,
        """
        result = ended(count.enqueue(1, 2, 4, scale=10))
        assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
        print(json.dumps([result.return_value, result.attempts, log(result), signals(result)]))
        """,
    )
    assert found == [{"total": 100}, 1, "INFO:people:counting\n", ["READY", "RUNNING", "SUCCESSFUL"]]


def test_async_tasks_use_the_database_and_keep_their_process_warm(project):
    first, last = printed(
        project,
        """
        import asyncio
        first, _, last = [ended(asyncio.run(count_later.aenqueue(fail))) for fail in (False, True, False)]
        print(json.dumps([first.return_value, asyncio.run(count_later.aget_result(last.id)).return_value]))
        """,
    )
    assert first == last
    assert first[0] == 3


def test_a_task_is_retried_and_keeps_each_error(project):
    project.shell(
        PRELUDE,
        """
        good, bad = map(ended, [charge.enqueue(3), charge.enqueue(9)])
        assert good.return_value == [good.id, "RUNNING", ["Declined", "Declined"]], good
        assert signals(good) == ["READY", "RUNNING", "RUNNING", "RUNNING", "SUCCESSFUL"]
        assert (bad.status, bad.attempts, signals(bad)[-2:]) == ("FAILED", 3, ["RUNNING", "FAILED"])
        assert [error.exception_class for error in bad.errors] == [Declined] * 3
        assert "in charge" in bad.errors[1].traceback and bad.errors[1].traceback.endswith("Declined: try 2\\n")
        assert log(bad).count("Traceback") == 3, log(bad)
        """,
    )


def test_every_way_of_failing_has_an_error(project):
    found = printed(
        project,
        """
        ways = ["object()", "'x' * 2_000_000", "exit(0)", "os._exit(3)"]
        results = [*map(misbehave.enqueue, ways), misbehave.using(backend="hasty").enqueue("time.sleep(60)")]
        print(json.dumps([[error.exception_class.__name__ for error in ended(each).errors] for each in results]))
        """,
    )
    assert found == [["TypeError"], ["ValueError"], ["SystemExit"], ["RuntimeError"], ["TimeoutError"]]


@pytest.mark.once
def test_a_time_out_sends_task_finished(project):
    code = """
        for _ in range(20):  # On a busy machine, its time may be up before it has begun.
            result = ended(misbehave.using(backend="hasty").enqueue("time.sleep(60)"))
            if "RUNNING" in signals(result):
                break
        print(json.dumps([signals(result), result.errors[0].exception_class.__name__]))
    """
    assert printed(project, code) == [["READY", "RUNNING", "FAILED"], "TimeoutError"]


@pytest.mark.once
def test_calls_run_on_a_celery_fleet(tmp_path):
    with running(Redis()) as broker:
        settings = f"{SETTINGS}SCHEDAPP = {{'BROKER_URL': {broker.url!r}}}"
        with closing(Project(tmp_path, settings)) as fleet:
            fleet.write("people/tasks.py", TASKS)
            fleet.migrate()
            fleet.serve("up")
            code = "print(json.dumps([ended(each).status for each in (count.enqueue(1), charge.enqueue(2))]))"
            assert printed(fleet, code) == ["SUCCESSFUL", "SUCCESSFUL"]
            eventually(lambda: redis.Redis.from_url(broker.url).keys("_kombu.binding.*"))


def test_calls_run_side_by_side_after_their_commit_and_not_before_their_time(project):
    project.shell(
        PRELUDE,
        """
        from datetime import timedelta
        from django.db import transaction
        from django.utils import timezone
        with transaction.atomic():
            at = timezone.now() + timedelta(seconds=1)
            now, later = meet.enqueue("a", "b"), meet.using(run_after=at).enqueue("b", "a")
        assert ended(now).status == ended(later).status == "SUCCESSFUL"
        assert later.started_at >= at == meet.get_result(later.id).task.run_after
        """,
    )


def test_a_task_can_enqueue_another(project):
    code = """
        first = ended(misbehave.enqueue("misbehave.using(backend='patient').enqueue('6 * 7').id"))
        print(ended(misbehave.get_result(first.return_value)).return_value)
    """
    assert printed(project, code) == 42


def test_a_task_runs_on_a_schedule(project):
    job = {"name": "nightly", "python": "people.tasks:charge", "retries": 1, "retry_delay": 0}
    trigger = {"name": "soon", "every": "1s", "max_fires": 1, "inputs": {"succeed_at": 2}}
    project.write("jobs.yaml", json.dumps({"jobs": [job | {"triggers": [trigger]}]}))
    project.cli("deploy", "-f", "jobs.yaml")
    found = printed(
        project,
        """
        attempts = Attempt.objects.filter(run__job__name="nightly", number=2).exclude(finished_at=None)
        until = time.monotonic() + 90
        while not attempts.exists() and time.monotonic() < until:
            time.sleep(0.05)
        print(json.dumps(attempts.get().output))
        """,
    )
    assert found[1:] == ["RUNNING", ["Declined"]]
