"""Removes old history in small batches. Anything unfinished stays, and so do each job's last runs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.transactions import write_transaction
from schedapp.models import Bundle, JobRevision, Reference, Run, Setting, Trigger, sql
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.job import ReferenceKind
from schedapp.models.stored_settings import RETENTION, retention
from schedapp.spec.retention import ALWAYS_KEPT_RUNS, Retention

_RUNS_AT_ONCE = 100
_CHUNKS_AT_ONCE = 64
_PAUSES_AT_ONCE = 1000
_BUNDLES_AT_ONCE = 10

# Over a run `r`: it finished before the cut-off, and its job has enough newer runs.
_IS_OLD = f"""r.finished_at < ? AND r.scheduled_for < (
    SELECT scheduled_for FROM schedapp_run WHERE job_id = r.job_id AND (kind <> 'skip' OR r.kind = 'skip')
    ORDER BY scheduled_for DESC LIMIT 1 OFFSET {ALWAYS_KEPT_RUNS - 1})"""


def set_retention(changes: dict[str, Any], actor: Actor, now: datetime) -> Retention:
    actor.require(Role.ADMIN)
    with write_transaction():
        before = retention().model_dump()
        wanted = Retention.parse(before | changes)
        Setting.write(RETENTION, wanted.model_dump())
        audit.record(actor, now, "retention.updated", "retention", before, wanted.model_dump())
    return wanted


def prune(now: datetime) -> Iterator[None]:
    """One pass over history. It yields after each batch, so that the scheduler can fire in between."""
    kept = retention()
    yield from _prune_logs(to_micros(now - timedelta(days=kept.log_days)))
    cutoff = to_micros(now - timedelta(days=kept.run_days))
    yield from _prune_runs(cutoff)
    yield from _prune_pauses(cutoff)
    yield from _prune_bundles(from_micros(cutoff))
    if Session.objects.filter(expire_date__lt=now).exists():
        with write_transaction(idle_timeout=5):
            Session.objects.filter(expire_date__lt=now).delete()


def _prune_logs(cutoff: int) -> Iterator[None]:
    after = 0
    statement = """SELECT id, queued_at FROM schedapp_attempt WHERE id IN (
        SELECT DISTINCT attempt_id FROM schedapp_logchunk WHERE attempt_id > ? ORDER BY attempt_id LIMIT ?
    ) ORDER BY id"""
    # Ids grow with time, so the first batch with nothing old enough ends the pass.
    while (attempts := sql.query(statement, after, _RUNS_AT_ONCE)) and any(at < cutoff for _, at in attempts):
        ids = [key for key, _ in attempts]
        deleted = _CHUNKS_AT_ONCE
        while deleted == _CHUNKS_AT_ONCE:
            with write_transaction(idle_timeout=5):
                deleted = len(
                    sql.query(
                        f"""DELETE FROM schedapp_logchunk WHERE id IN (
                            SELECT id FROM schedapp_logchunk WHERE attempt_id IN (
                                SELECT a.id FROM schedapp_attempt a CROSS JOIN schedapp_run r
                                WHERE a.id IN ? AND r.id = a.run_id AND {_IS_OLD}
                            ) LIMIT ?
                        ) RETURNING id""",
                        *(ids, cutoff, _CHUNKS_AT_ONCE),
                    )
                )
            yield
        after = ids[-1]


def _prune_runs(cutoff: int) -> Iterator[None]:
    after = (-1, 0)
    statement = """SELECT finished_at, id FROM schedapp_run
        WHERE finished_at >= ? AND finished_at < ? AND (finished_at > ? OR id > ?) ORDER BY finished_at, id LIMIT ?"""
    while batch := sql.query(statement, after[0], cutoff, *after, _RUNS_AT_ONCE):
        with write_transaction(idle_timeout=5):
            _delete_runs([key for _, key in batch], cutoff)
        yield
        after = batch[-1]


def _delete_runs(candidates: list[int], cutoff: int) -> None:
    ids = [
        key for (key,) in sql.query(f"SELECT id FROM schedapp_run r WHERE id IN ? AND {_IS_OLD}", candidates, cutoff)
    ]
    # Remembered, so that no backfill mistakes a pruned due time for one that never ran.
    spans = sql.query(
        """SELECT min(r.scheduled_for), max(r.interval_end), min(t.pruned_from), max(t.pruned_until), t.id
        FROM schedapp_run r CROSS JOIN schedapp_trigger t WHERE r.id IN ? AND r.on_schedule AND t.id = r.trigger_id
        GROUP BY t.id""",
        ids,
    )
    widened = [(min(first, was or first), max(last, until or last), key) for first, last, was, until, key in spans]
    sql.update("schedapp_trigger", ("pruned_from", "pruned_until"), widened)
    sql.query(
        "DELETE FROM schedapp_logchunk WHERE attempt_id IN (SELECT id FROM schedapp_attempt WHERE run_id IN ?)", ids
    )
    sql.query("DELETE FROM schedapp_attempt WHERE run_id IN ?", ids)
    sql.query("DELETE FROM schedapp_run WHERE id IN ?", ids)


def _prune_pauses(cutoff: int) -> Iterator[None]:
    # A cursor that is far behind still needs the pauses ahead of it.
    statement = """SELECT id FROM schedapp_pause WHERE "end" < ?
        AND "end" < coalesce((SELECT min(next_due_at) FROM schedapp_trigger), ?) LIMIT ?"""
    while ids := [key for (key,) in sql.query(statement, cutoff, cutoff, _PAUSES_AT_ONCE)]:
        with write_transaction(idle_timeout=5):
            sql.query("DELETE FROM schedapp_pause WHERE id IN ?", ids)
        yield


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
    unneeded = Bundle.objects.exclude(digest__in=needed.values("name"))
    while unneeded.exists():
        with write_transaction(idle_timeout=5):
            Bundle.objects.filter(pk__in=unneeded.values("pk")[:_BUNDLES_AT_ONCE]).delete()
        yield
