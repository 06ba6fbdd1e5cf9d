"""What silence means for a task that a project's workers should report on, with the time passed in."""

from datetime import timedelta

import pytest
from celery import Celery, Task
from celery.exceptions import Ignore, Reject
from celery.result import EagerResult

from schedapp.engine.execution.celery_reports import Report, store_reports, tidy_reports
from schedapp.models import CeleryReport, CeleryWorker
from schedapp.models.clock import current_time
from schedapp.sdk.connectors.base import Phase, Resource
from schedapp.sdk.connectors.celery_task import apps, following
from schedapp.sdk.connectors.celery_task.following import News, look, read_reports
from schedapp.sdk.connectors.celery_task.sending import CeleryCall
from schedapp.sdk.connectors.step import advance
from schedapp.spec.celery_tasks import attempt_of, task_id_for

WORKER = {"id": "w", "queues": ["celery"], "running": ["task"], "is_blocked": False}
STARTED = {"event": "started", "worker": "w", "name": "one@host", "order": [0, 0, 1]}


@pytest.fixture
def after(monkeypatch):
    """Poll at the start and then at a later time, and return the second answer."""

    def poll(seconds, reports=(), workers=(WORKER,), queued=0, result=None, **keys):
        monkeypatch.setattr(following, "_queue_length", lambda *_: queued)
        monkeypatch.setattr(following, "_ask_backend", lambda *_: result)
        call = CeleryCall("task", {}, "celery", expects_reports=True, **keys)
        read_reports(call, reports)
        first, second = (look(None, call, News(now, workers, True)) for now in (1000, 1000 + seconds))
        assert workers == [] or not first.phase.is_terminal
        return f"{second.phase.value}: {second.message}"

    return poll


@pytest.mark.parametrize(
    ("seconds", "keys", "answer"),
    [
        (9999, {"queued": 3}, "queued: The task is waiting in the Celery queue celery, which holds 3."),
        (29, {}, "running: The task has left its queue"),
        (30, {}, "succeeded: The Celery task was sent."),
        (5, {"workers": []}, "succeeded: The Celery task was sent."),
        (9999, {"workers": [WORKER | {"is_blocked": True}]}, "queued"),
        (500, {"due_at": 2000}, "queued: The task is waiting for its countdown"),
        (50, {"queued": 1, "expires_at": 1010}, "aborted: It expired"),
        (50, {"expires_at": 1010}, "succeeded: The Celery task was sent."),
        (50, {"expires_at": 990}, "aborted: It expired"),
        (9999, {"result": Resource(Phase.QUEUED)}, "running"),
        (29, {"result": Resource(Phase.FAILED, "no")}, "running"),
        (30, {"result": Resource(Phase.FAILED, "no")}, "failed: no"),
        (9999, {"reports": [STARTED]}, "running: one@host is running the task"),
        (9999, {"reports": [STARTED, STARTED | {"event": "received", "order": [0, 0, 0]}]}, "running"),
        (89, {"reports": [STARTED], "workers": [WORKER | {"running": []}]}, "running"),
        (90, {"reports": [STARTED], "workers": [WORKER | {"running": []}]}, "failed: one@host stopped reporting"),
        (0, {"reports": [STARTED], "workers": []}, "failed: one@host stopped reporting"),
        (0, {"reports": [STARTED], "workers": [], "result": Resource(Phase.SUCCEEDED)}, "succeeded"),
        (9999, {"reports": [STARTED | {"acks_late": True}], "workers": []}, "queued: one@host stopped reporting"),
        (9999, {"reports": [STARTED | {"event": "received"}], "workers": []}, "queued: one@host stopped before"),
    ],
)
def test_what_a_poll_concludes(after, seconds, keys, answer):
    assert after(seconds, **keys).startswith(answer)


def test_silence_is_counted_from_the_last_report_and_only_once_all_are_read():
    call, idle = CeleryCall("task", {}, expects_reports=True), [WORKER | {"running": []}]
    for now, retries in [(1000, 0), (2000, 1)]:  # The worker has yet to list it as running, both times.
        read_reports(call, [STARTED | {"order": [0, retries, now]}])
        assert look(None, call, News(now, idle, True)).phase is Phase.RUNNING
    assert look(None, call, News(9999, [], True, has_more=True)).phase is Phase.RUNNING


def test_the_pieces_of_one_print_are_joined(capsys):
    read_reports(CeleryCall("task", {}), [{"event": "log", "text": text} for text in ("rows\n \n", "3\n")])
    assert capsys.readouterr().out == "rows 3\n"


def test_only_our_own_ids_name_an_attempt():
    assert attempt_of(task_id_for(2**40, "salt")) == 2**40
    assert [attempt_of(other) for other in (None, 7, "report-1", "5c4eda99-by-hand")] == [None] * 4


def test_silent_workers_and_reports_that_nothing_will_read_are_tidied(world):
    world.schedule(cron="@yearly")
    awaited = world.start().attempts.get().pk
    reports = [
        Report(task_id_for(key, ""), event, {}) for key, event in [(awaited, "log"), (0, "log"), (0, "cancelled")]
    ]
    store_reports(reports, ("w", {}))

    def left_after(**time):
        tidy_reports(current_time() + timedelta(**time))
        reports = CeleryReport.objects.order_by("id").values_list("attempt_id", "event")
        return list(reports), [worker.alive for worker in CeleryWorker.objects.all()]

    assert left_after(seconds=0) == ([(awaited, "log"), (0, "cancelled")], [True])
    assert left_after(seconds=61) == ([(awaited, "log"), (0, "cancelled")], [False])
    assert left_after(days=8) == ([(awaited, "log")], [])


class Once(Task):
    """As celery-once answers for a task that is queued already."""

    def apply_async(self, *args, **options):
        return EagerResult(None, None, "REJECTED")


@pytest.mark.parametrize(
    ("error", "base", "said"),
    [
        (None, Task, '{"result":7}'),
        (LookupError, Task, "The task failed: LookupError"),
        (Ignore, Task, "It raised Ignore"),
        (Reject, Task, "It ended as REJECTED"),
        (None, Once, "It ended as REJECTED"),
    ],
)
def test_a_task_that_ends_without_being_sent_is_not_called_again(monkeypatch, error, base, said):
    app = Celery(broker="memory://", set_as_current=False, fixups=[], config_source={"task_always_eager": True})
    monkeypatch.setattr(apps, "_ready_project_app", lambda: app)

    @app.task(name="work", base=base, shared=False)
    def work():
        if error:
            raise error
        return 7

    step = {"type": "celery", "version": 0, "task": None, "config": {"task": "work"}, "poll_every": 3}
    context = dict.fromkeys(["stop", "handle", "shares_inputs", "time_input"]) | {"inputs": {}, "outputs": {}}
    reply = advance(step, context | {"job": "job", "step": "main"}, "")
    assert "waits" not in reply
    assert said in str(reply)
