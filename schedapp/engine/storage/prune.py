"""Removes old history in small batches. Anything unfinished stays, and so do each job's last runs."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from schedapp.conf import app_options
from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.accounts import submissions
from schedapp.engine.storage.summarise import summarise
from schedapp.engine.transactions import write_transaction
from schedapp.models import Bundle, DailySummary, JobRevision, Pause, Reference, Run, Setting, Submission, Trigger
from schedapp.models.fields import to_micros
from schedapp.models.installation import RETENTION, retention
from schedapp.models.job import ReferenceKind
from schedapp.models.queries import pruning
from schedapp.models.summary import SUMMARY_DAYS, day_of
from schedapp.spec.retention import Retention

_RUNS_AT_ONCE = 100
_ITEMS_AT_ONCE = 1000
_CHUNKS_AT_ONCE = 64
_PAUSES_AT_ONCE = 1000
_SUMMARIES_AT_ONCE = 1000
_BUNDLES_AT_ONCE = 10


def set_retention(changes: dict[str, Any], actor: Actor, now: datetime) -> Retention:
    actor.require(Role.ADMIN)
    with write_transaction():
        before = retention().model_dump()
        wanted = Retention.parse(before | changes)
        Setting.write(RETENTION, wanted.model_dump())
        audit.record(actor, now, "retention.updated", "retention", before, wanted.model_dump())
    return wanted


def prune(now: datetime) -> Iterator[None]:
    """Make one pass over history. It yields after each batch, so that the scheduler can fire in between."""
    kept = retention()
    yield from summarise(now)  # However soon runs are removed, they count in the charts.
    old_summaries = DailySummary.objects.filter(day__lt=day_of(to_micros(now)) - SUMMARY_DAYS)
    yield from _delete_in_batches(old_summaries, _SUMMARIES_AT_ONCE)
    yield from _prune_runs(to_micros(now - timedelta(days=kept.task_days)), pruning.successful_calls)
    yield from _prune_logs(to_micros(now - timedelta(days=kept.log_days)))
    cutoff = now - timedelta(days=kept.run_days)
    yield from _prune_runs(to_micros(cutoff), pruning.finished_runs)
    yield from _prune_pauses(cutoff)
    yield from _prune_bundles(cutoff)
    _delete(Submission.objects.filter(received_at__lt=now - submissions.KEPT_FOR))
    if app_options().standalone:  # A project's sessions are its own.
        _delete(apps.get_model("sessions.Session").objects.filter(expire_date__lt=now))


def _delete(expired: QuerySet[Any]) -> None:
    if expired.exists():
        with write_transaction(idle_timeout=5):
            expired.delete()


def _delete_in_batches(expired: QuerySet[Any], size: int) -> Iterator[None]:
    while expired.exists():
        with write_transaction(idle_timeout=5):
            expired.model.objects.filter(pk__in=expired.values("pk")[:size]).delete()
        yield


def _prune_logs(cutoff: int) -> Iterator[None]:
    after = 0
    while queued_at := pruning.attempts_with_logs(after, _RUNS_AT_ONCE):
        if min(queued_at.values()) >= cutoff:  # Ids grow with time, so later batches are newer yet.
            return
        deleted = _CHUNKS_AT_ONCE
        while deleted == _CHUNKS_AT_ONCE:
            with write_transaction(idle_timeout=5):
                deleted = pruning.delete_old_chunks(list(queued_at), cutoff, _CHUNKS_AT_ONCE)
            yield
        after = max(queued_at)


def _prune_runs(cutoff: int, find: Callable[[int, int, int, int], list[tuple[int, int]]]) -> Iterator[None]:
    last_time, last_id = -1, 0
    while batch := find(last_time, last_id, cutoff, _RUNS_AT_ONCE):
        with write_transaction(idle_timeout=5):
            ids = [key for _, key in batch]
            if pruning.delete_old_items(ids, cutoff, _ITEMS_AT_ONCE) < _ITEMS_AT_ONCE:
                pruning.delete_old_runs(ids, cutoff)
                last_time, last_id = batch[-1]
        yield


def _prune_pauses(cutoff: datetime) -> Iterator[None]:
    # A cursor that is far behind still needs the pauses ahead of it.
    earliest_cursor = Trigger.objects.aggregate(first=Min("next_due_at"))["first"] or cutoff
    yield from _delete_in_batches(Pause.objects.filter(end__lt=min(cutoff, earliest_cursor)), _PAUSES_AT_ONCE)


def _prune_bundles(cutoff: datetime) -> Iterator[None]:
    """Stored code goes once every revision that names it was replaced before the cut-off, and nothing can run one."""
    if not JobRevision.objects.filter(number__gt=1, created_at__lt=cutoff).exists():
        return
    replacements = JobRevision.objects.filter(
        job=OuterRef("revision__job"), number__gt=OuterRef("revision__number"), created_at__lt=cutoff
    )
    unfinished = Run.objects.filter(finished_at=None)
    needed = Reference.objects.filter(
        ~Exists(replacements)
        | Q(revision__in=Trigger.objects.live().values("revision"))
        | Q(revision__job__in=unfinished.filter(queued_at__lt=cutoff).values("job"))
        | Q(revision__in=unfinished.values("revision")),
        kind=ReferenceKind.CODE,
    )
    yield from _delete_in_batches(Bundle.objects.exclude(digest__in=needed.values("name")), _BUNDLES_AT_ONCE)
