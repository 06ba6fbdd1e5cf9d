"""Does for a token worker what a worker with the database does for itself, and only for what is its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied

from schedapp.engine.definitions.bundles import read_archive
from schedapp.engine.execution.adoption import attempts_by_claim
from schedapp.engine.heartbeats import beat
from schedapp.engine.storage.checkpoints import Checkpoints
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Attempt, Process, TokenWorker
from schedapp.models.enums import ProcessRole
from schedapp.models.queries.attempts import load_matching
from schedapp.runner.log_writer import LogWriter
from schedapp.runner.task import Claim, Output, Task
from schedapp.services.worker.direct import DirectTransport
from schedapp.services.worker.remote.outcomes import read_outcome
from schedapp.services.worker.remote.protocol import Call, Caller, Exchange, Reconcile
from schedapp.services.worker.transport import Assignment, Dismissed, Orphan, Report
from schedapp.spec.problems import Conflict, NotFound

_NO_MORE_REQUESTS = 2**62  # Above any request's number, so each later one is refused as overtaken.
_checkpoints = Checkpoints()


def exchange(worker: TokenWorker, version: str, sent: Exchange) -> dict[str, Any]:
    received = time.monotonic()
    with _admitted(worker, version, sent.caller) as (process, now):
        direct = DirectTransport(process, sent.give_up_after)
        mentioned = {*sent.running, *(chunk.claim for chunk in sent.logs), *dict(sent.notes), *dict(sent.outcomes)}
        direct.attempts = attempts_by_claim(worker.processes.values("name"), mentioned)
        report = _report_from(sent, direct)
        _, reply = direct.store_and_claim(report, now, sent.clock + time.monotonic() - received)
        stops = direct.stops([claim for claim in sent.running if claim in direct.attempts]) if sent.running else {}
    if sent.logs:
        _checkpoints.run_if_needed()
    return {
        "claimed": [_as_json(attempt) for attempt in reply.claimed],
        "start_in": reply.start_at - time.monotonic(),
        "revoked": [claim for claim in sent.running if claim not in stops],
    }


def reconcile(worker: TokenWorker, version: str, sent: Reconcile) -> dict[str, Any]:
    with _admitted(worker, version, sent.caller) as (process, _):
        gone = worker.processes.filter(name__in=[spool.worker for spool in sent.orphans]).exclude(name=process.name)
        names = set(gone.values_list("name", flat=True))
        gone.update(stopped=True, last_request=_NO_MORE_REQUESTS)  # A claim of theirs may still be on its way.
        orphans = [Orphan(spool.worker, spool.claims, spool.was_killed) for spool in sent.orphans]
        adopted = DirectTransport(process, None).reconcile(sent.held, [it for it in orphans if it.worker in names])
    return {"adopted": [[_as_json(attempt), stored_bytes] for attempt, stored_bytes in adopted.values()]}


def sign_off(worker: TokenWorker, version: str, sent: Call) -> dict[str, Any]:
    with _admitted(worker, version, sent.caller) as (process, _):
        Process.objects.filter(name=process.name).update(stopped=True)
    return {}


def code_for(worker: TokenWorker, digest: str) -> bytes:
    running = load_matching(Attempt.objects.running().filter(worker__in=worker.processes.values("name")))
    if all(digest not in attempt.step.bundles for attempt in running):
        raise PermissionDenied("This worker has claimed no step with that code.")
    try:
        return read_archive(digest)
    except LookupError as error:
        raise NotFound(str(error)) from None


def note_refusal(worker: TokenWorker, refusal: str) -> None:
    """Keep it for the Status page, since nobody may be reading the worker's own log."""
    if worker.refusal != refusal:
        with write_transaction():
            TokenWorker.objects.filter(pk=worker.pk).update(refusal=refusal)


@contextmanager
def _admitted(worker: TokenWorker, version: str, caller: Caller) -> Iterator[tuple[Process, datetime]]:
    """Begin the request's transaction, in which neither a revocation nor a later request can have overtaken it.

    A worker that gets no reply moves on, and tells the server which claims it holds. A request that turned up after
    that would claim attempts that nobody runs, or give back some that are running.
    """
    if not caller.name.startswith(f"{worker.name}@") or not set(caller.queues) <= set(worker.queues):
        raise PermissionDenied(f"This token is for the worker {worker} and the queues: {', '.join(worker.queues)}.")
    with write_transaction(idle_timeout=5, lock=Lock.WORK) as now:
        if not TokenWorker.objects.filter(digest=worker.digest, revoked_at=None).exists():
            raise Dismissed
        stated = caller.model_dump(exclude={"request"}) | {"last_request": caller.request, "version": version}
        process = Process(role=ProcessRole.WORKER, token_worker=worker, team_id=worker.team_id, **stated)
        known = Process.objects.filter(name=caller.name)
        newer = known.filter(token_worker=worker, last_request__lt=caller.request)
        if not newer.update(**stated, team=worker.team_id, seen_at=now, stopped=False):
            if known.exists():
                raise Conflict("A later request from this worker has overtaken this one.")
            beat(process, now)
        if worker.refusal:
            TokenWorker.objects.filter(pk=worker.pk).update(refusal="")
        yield process, now


def _report_from(sent: Exchange, direct: DirectTransport) -> Report:
    logs: dict[Claim, LogWriter] = {}
    for chunk in sent.logs:
        writer = logs.setdefault(chunk.claim, LogWriter(chunk.claim[0]))
        if chunk.data:
            writer.add(Output(chunk.position, chunk.line, chunk.stream, chunk.at, chunk.data))
    outcomes = {
        claim: read_outcome(outcome, direct.attempts[claim].step, sent.clock)
        for claim, outcome in sent.outcomes
        if claim in direct.attempts
    }
    return Report(
        running=sent.running,
        logs=logs,
        notes=dict(sent.notes),
        outcomes=outcomes,
        free=min(sent.free, sent.caller.slots),
        renews=True,
        give_up_after=sent.give_up_after,
        one_by_one=sent.one_by_one,
    )


def _as_json(attempt: Assignment) -> dict[str, Any]:
    written = _fields_of(attempt)
    if isinstance(attempt.task, Task):
        written["task"] = _fields_of(attempt.task) | {"step": attempt.task.step.written()}
    return written


def _fields_of(value: Assignment | Task) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
