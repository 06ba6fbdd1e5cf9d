"""Works out how a task stands: from its worker's reports, else from a result backend, else from its queue."""

from __future__ import annotations

from time import monotonic
from typing import Any, NamedTuple

from schedapp.runner.reasons import ONLY_SENT
from schedapp.sdk.connectors.base import Phase, Resource
from schedapp.sdk.connectors.celery_task.apps import Apps
from schedapp.sdk.connectors.celery_task.sending import CeleryCall

# How long a report may take to follow what it is about. Longer if a worker that reports could have the task.
_SECONDS_FOR_A_REPORT = 5
_SECONDS_FOR_A_LIKELY_REPORT = 30
_SECONDS_FOR_A_LAST_REPORT = 90
_lengths: dict[str, tuple[int, float]] = {}
_ENDINGS = {"failed": Phase.FAILED, "revoked": Phase.ABORTED}
_IGNORED = "It raised Ignore, so it has no outcome."


class News(NamedTuple):
    """What the project's workers have written to the database: see engine/execution/celery_reports.py."""

    now: float
    workers: list[dict[str, Any]]  # Those that report, and are alive.
    has_had_workers: bool
    has_more: bool = False  # This poll was not given all of the reports.


def read_reports(call: CeleryCall, reports: list[dict[str, Any]]) -> Resource | None:
    """Print the reports, and return the task's ending if that is among them."""
    # A worker logs each piece of `print(a, b)` as a line of its own.
    print("".join(report.get("text", "") for report in reports).replace("\n \n", " "), end="")
    ending = None
    for report in reports:
        call.reports_read, call.unseen_since = call.reports_read + 1, 0
        event = report["event"]
        if event == "succeeded":
            ending = Resource(Phase.SUCCEEDED, outputs={"result": report.get("result")})
        elif event == "ignored":
            ending = only_sent(call, _IGNORED)
        elif event in _ENDINGS:
            ending = ending or Resource(_ENDINGS[event], report.get("message"))
        elif "order" in report and report["order"] >= call.latest.get("order", []):  # Several processes report.
            news = {key: value for key, value in report.items() if value and key != "text"}
            call.latest = {"worker": call.latest.get("worker")} | news
    return ending


def only_sent(call: CeleryCall, why: str = "Its outcome is not followed.") -> Resource:
    return Resource(Phase.SUCCEEDED, f"{ONLY_SENT} {why}", outputs={"result": call.id})


def known_at_once(call: CeleryCall) -> Resource | None:
    if state := call.latest.get("status"):  # It was never sent, so whatever state it is in is its last.
        if (result := _of_result(call.latest)).phase.is_terminal:
            return result
        return only_sent(call, _IGNORED) if state == "IGNORED" else Resource(Phase.ABORTED, f"It ended as {state}.")
    return None if call.config.get("follow") or call.expects_reports else only_sent(call)


def look(apps: Apps, call: CeleryCall, news: News | None = None) -> Resource:
    if known := known_at_once(call):
        return known
    if news and news.has_more:
        return Resource(Phase.RUNNING, "The task's log is being read.")
    if news and call.latest:
        return _look_after_report(apps, call, news)
    result = _ask_backend(apps, call)
    if news:
        return _look_before_report(apps, call, news, result)
    assert result
    return result


def _look_after_report(apps: Apps, call: CeleryCall, news: News) -> Resource:
    latest, name = call.latest, call.latest.get("name", "Its Celery worker")
    worker = next((each for each in news.workers if each["id"] == latest["worker"]), None)
    is_dead = latest["worker"] and not worker
    if latest["event"] == "waiting":
        return Resource(Phase.QUEUED, latest["message"])
    if latest["event"] == "received":
        if is_dead:
            return Resource(Phase.QUEUED, f"{name} stopped before it started the task, which waits for another worker.")
        awaited = f"until {latest['eta']}" if "eta" in latest else "until it has a free slot"
        return Resource(Phase.QUEUED, f"{name} is holding {_the_try(latest)} {awaited}.")
    is_unseen = bool(worker and call.id not in worker["running"])
    if not is_dead and _unseen_for(call, news, is_unseen) < _SECONDS_FOR_A_LAST_REPORT:
        return Resource(Phase.RUNNING, f"{name} is running {_the_try(latest)}.")
    if (result := _ask_backend(apps, call)) and result.phase.is_terminal:
        return result
    silence = f"{name} stopped reporting while it ran the task, and has probably been killed."
    if latest.get("acks_late"):
        return Resource(Phase.QUEUED, f"{silence} The task has acks_late, so the broker will deliver it again.")
    return Resource(Phase.FAILED, silence)


def _look_before_report(apps: Apps, call: CeleryCall, news: News, result: Resource | None) -> Resource:
    """Either no worker has taken the task, or one that does not report has."""
    listeners = [worker for worker in news.workers if not call.queue or call.queue in worker["queues"]]
    patience = _SECONDS_FOR_A_LIKELY_REPORT if listeners else _SECONDS_FOR_A_REPORT
    if result and result.phase is not Phase.QUEUED:
        # A report would bring the log too.
        is_early = result.phase.is_terminal and _unseen_for(call, news, True) < (patience if listeners else 0.5)
        return Resource(Phase.RUNNING, "The task has ended.") if is_early else result
    if news.now < call.due_at:
        return Resource(Phase.QUEUED, "The task is waiting for its countdown to end.")
    waiting = _queue_length(apps, call.queue)
    # A solo worker that is busy has not looked at the messages that it was sent meanwhile.
    has_left_queue = not waiting and not any(worker["is_blocked"] for worker in listeners)
    was_taken = 0 < call.unseen_since < call.expires_at
    if call.expires_at and news.has_had_workers and not was_taken:
        if news.now > call.expires_at + patience:
            return Resource(Phase.ABORTED, "It expired before any Celery worker reported taking it.")
        has_left_queue &= news.now < call.expires_at  # RabbitMQ drops an expired message.
    if has_left_queue or call.unseen_since:
        if result is None and _unseen_for(call, news, True) >= patience:
            return only_sent(call, "It left its queue, but no worker with schedapp in INSTALLED_APPS reported on it.")
        _unseen_for(call, news, True)
        return Resource(Phase.RUNNING, "The task has left its queue, and no worker has reported on it yet.")
    place = f"The task is waiting in the Celery queue {call.queue}, which holds {waiting:,}."
    return Resource(Phase.QUEUED, place if listeners else f"{place} No worker that has schedapp listens to that queue.")


def _the_try(report: dict[str, Any]) -> str:
    return f"retry {report['retries']} of the task" if "retries" in report else "the task"


def _unseen_for(call: CeleryCall, news: News, is_unseen: bool) -> float:
    call.unseen_since = (call.unseen_since or news.now) if is_unseen else 0
    return news.now - call.unseen_since if is_unseen else 0


def _queue_length(apps: Apps, queue: str) -> int:
    if not queue:
        return 0
    length, counted_at = _lengths.get(queue, (0, 0))
    if length and monotonic() - counted_at < 1:  # A long queue is asked about by each of the steps that filled it.
        return length
    with apps.sender.connection_for_write() as broker:
        broker.ensure_connection(max_retries=1)
        # On Redis, a passive declaration fails for an empty queue, and for any under a `global_keyprefix`.
        passive = broker.transport.driver_type == "amqp"
        length = int(broker.default_channel.queue_declare(queue, passive=passive).message_count)
    _lengths[queue] = length, monotonic()
    return length


def _ask_backend(apps: Apps, call: CeleryCall) -> Resource | None:
    return _of_result(apps.backend.get_task_meta(call.id, cache=False)) if call.config.get("follow") else None


def _of_result(found: dict[str, Any]) -> Resource:
    state, result = found["status"], found.get("result")
    if state == "SUCCESS":
        return Resource(Phase.SUCCEEDED, outputs={"result": result})
    if state == "FAILURE":
        return Failure(f"{type(result).__name__}: {result}", found.get("traceback") or "")
    if state == "REVOKED":
        return Resource(Phase.ABORTED, f"Celery revoked it ({result}).")
    if state == "PENDING":
        return Resource(Phase.QUEUED, "The task is PENDING: its backend cannot tell if it waits, runs or was lost.")
    return Resource(Phase.RUNNING, f"The task is {state}.")


class Failure(Resource):
    def __init__(self, message: str, traceback: str) -> None:
        super().__init__(Phase.FAILED, message)
        self.traceback = traceback
