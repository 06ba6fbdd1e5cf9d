"""Carries reports from a project's Celery workers to the steps that sent their tasks.

A worker only inserts rows. The scheduler then has the step polled at once, and the poll is handed the rows. So a log is
masked and stored as any other is, and reports wait in the database for as long as schedapp is stopped.
"""

import json
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils.encoding import force_str

from schedapp.conf import app_options
from schedapp.engine.secrets.store import cipher
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Attempt, CeleryReport, CeleryWorker
from schedapp.models.clock import current_time
from schedapp.models.enums import ProcessRole
from schedapp.models.fields import SECOND, to_json, to_micros
from schedapp.models.queries import celery_reports as queries
from schedapp.models.queries.celery_reports import CANCELLED
from schedapp.models.rows import AttemptRow
from schedapp.spec.celery_tasks import attempt_of, task_id_for
from schedapp.spec.events import output_parameters

_SILENCE = timedelta(seconds=60)  # A worker says that it is alive every ten seconds.
_REMEMBERED_FOR = timedelta(days=7)
_REPORTS_IN_A_POLL = 100
_UNREADABLE = "A report could not be read, because the Celery worker has another SECRET_KEY."


class Report(NamedTuple):
    task_id: str
    event: str
    details: dict[str, Any]


def store_reports(reports: list[Report], worker: tuple[str, dict[str, Any]] | None) -> None:
    """In a Celery worker. `worker` is its id and its status, if it is time to say that it is alive."""
    key, now = cipher(force_str(settings.SECRET_KEY)), current_time()
    rows = [
        CeleryReport(
            attempt_id=attempt_of(task_id) or 0,
            task_id=task_id,
            at=now,
            event=event,
            sealed=key.encrypt(to_json(details).encode()).decode(),
        )
        for task_id, event, details in reports
    ]
    with write_transaction(lock=Lock.NONE):
        if worker:
            CeleryWorker(id=worker[0], seen_at=now, alive=True, status=worker[1]).save()
        if rows:
            CeleryReport.objects.bulk_create(rows)
            wake(ProcessRole.SCHEDULER)


def cancelled_tasks() -> list[str]:
    return list(CeleryReport.objects.filter(event=CANCELLED).values_list("task_id", flat=True))


def poll_reported(now: datetime) -> None:
    """In the scheduler: queue the polls that have something new to read."""
    if queries.attempts_with_new_reports():
        with write_transaction(idle_timeout=5):
            queries.queue_polls(queries.attempts_with_new_reports(), to_micros(now))
            wake(ProcessRole.WORKER)


def tidy_reports(now: datetime) -> None:
    """Note which workers have gone silent, and delete what nothing will read. The caller has been in touch a while."""
    silent = CeleryWorker.objects.filter(alive=True, seen_at__lt=now - _SILENCE)
    is_awaited = Exists(Attempt.objects.filter(pk=OuterRef("attempt_id"), finished_at=None))
    unread = CeleryReport.objects.filter(~is_awaited).exclude(event=CANCELLED, at__gt=now - _REMEMBERED_FOR)
    forgotten = CeleryWorker.objects.filter(seen_at__lt=now - _REMEMBERED_FOR)
    if silent.exists() or unread.exists() or forgotten.exists():
        with write_transaction(idle_timeout=5):
            silent.update(alive=False)
            unread.delete()
            forgotten.delete()


def celery_context(attempt: AttemptRow, now: datetime) -> dict[str, Any]:
    """Return what a Celery step needs beyond any step's context. Call inside the transaction of its claim."""
    step, run, connector = attempt.step, attempt.run, attempt.step.connector
    assert connector
    needs = [run.plan.steps[name] for name in step.needs if name in run.plan.steps]
    # A task whose parameters are not known would most likely fail if it were sent these outputs.
    unexpected = [need.name for need in needs if need.approval or (need.connector and need.connector.is_celery)]
    followed = output_parameters(run.settings.get("upstream", ()))
    unexpected += sorted({*followed, *followed.values()} - set(step.needs))
    context: dict[str, Any] = {"only_if_asked": unexpected}
    if connector.uses_project_app and run.trigger_id and not attempt.handle:
        context["trigger"] = queries.trigger_name(run.trigger_id)
    is_in_this_project = connector.uses_project_app and step.runs_in_own_project and not app_options().standalone
    if not is_in_this_project or connector.config.get("follow") is False:
        return context
    # The start keeps ids apart when a database has been restored, or shares its broker with another.
    task_id = context["task_id"] = task_id_for(attempt.id, f"{attempt.job_uuid} {attempt.started_at}")
    if not attempt.handle:
        return context
    if attempt.stop:
        CeleryReport.objects.create(attempt_id=attempt.id, task_id=task_id, at=now, event=CANCELLED, handed_over=True)
    rows = queries.hand_over(attempt.id, _REPORTS_IN_A_POLL)
    workers = [{"id": key, **json.loads(status)} for key, status in queries.live_workers()]
    return context | {
        "reports": [{"event": event, **_opened(sealed)} for its_id, event, sealed in rows if its_id == task_id],
        "news": {
            "now": now.timestamp(),
            "workers": workers,
            "has_had_workers": queries.has_had_workers(),
            "has_more": len(rows) == _REPORTS_IN_A_POLL,
        },
        "age": (to_micros(now) - (attempt.started_at or 0)) / SECOND,
    }


def _opened(sealed: str) -> dict[str, Any]:
    from cryptography.fernet import InvalidToken, MultiFernet

    keys = [cipher(force_str(key)) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)]
    try:
        return dict(json.loads(MultiFernet(keys).decrypt(sealed)))
    except InvalidToken:
        return {"text": f"{_UNREADABLE}\n", "message": _UNREADABLE}
