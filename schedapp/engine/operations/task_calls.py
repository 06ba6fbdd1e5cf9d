"""Makes a run for a call of a Django task, and the task's job if need be. A call has no entry in the audit log."""

import secrets
from contextlib import nullcontext
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction

from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs
from schedapp.engine.operations.delayed import release_now
from schedapp.engine.transactions import (
    after_commit,
    apart_from_caller,
    locks_would_outlast_call,
    write_transaction,
)
from schedapp.engine.wakeups import wake
from schedapp.models import Job, sql
from schedapp.models.clock import current_time
from schedapp.models.enums import Door, HeldBy, ProcessRole, RunKind
from schedapp.models.fields import to_json, to_micros
from schedapp.models.job import DJANGO_TASKS
from schedapp.models.plan import Plan, plan_for
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.problems import InvalidInput
from schedapp.spec.task_call import TaskCall, job_for

_BACKEND = Actor("the task backend", Role.EDITOR, Door.CODE)
# The jobs to which this process has applied its options: for good once that was committed, and until then for one
# revision. Once is enough, and keeps two releases of a project that run side by side from revising a job at every call.
_applied: set[tuple[str, str, int | None]] = set()
_FIND_JOB = """SELECT j.id, j.revision_id, r.plan_digest, j.max_active_runs, j.labels
    FROM schedapp_job j CROSS JOIN schedapp_revision r
    WHERE j.name = ? AND j.deleted_at IS NULL AND r.id = j.revision_id"""


class _TaskJob(NamedTuple):
    id: int
    revision_id: int
    plan_digest: str
    max_active_runs: int | None
    labels: str

    @property
    def plan(self) -> Plan:
        return plan_for(self.plan_digest, self.revision_id)


def enqueue_call(call: TaskCall, at: datetime | None, options: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """Make the run as part of any transaction that the caller has open, and return its id and settings."""
    may_lock, key = not locks_would_outlast_call(), (call.job_name, repr(options))
    # PostgreSQL keeps the plans of what is read inside a transaction, and slows down if one has many savepoints.
    with transaction.atomic(sql.ALIAS, savepoint=False):
        job = _find_job(call)
        is_ready = job and ((*key, None) in _applied or (*key, job.revision_id) in _applied)
        if job and is_ready and job.plan.step_calling(call.function):
            return _create_run(call, job, at, current_time(), may_lock)
    _applied.add((*key, _prepare_job(call, options).revision_id))
    after_commit(lambda: _applied.add((*key, None)))
    return enqueue_call(call, at, options)


def _create_run(
    call: TaskCall, job: _TaskJob, at: datetime | None, now: datetime, may_lock: bool
) -> tuple[int, dict[str, Any]]:
    micros, run_after = to_micros(now), to_micros(at) if at else None
    due, plan = max(run_after or micros, micros), job.plan
    # The token keeps a result's id from being guessed, or from naming another call after a rollback.
    settings = call.run_settings(token=secrets.token_hex(12), enqueued_at=micros, run_after=run_after)
    # A run that goes straight into the queue reads nothing that others change, and so needs no lock.
    needs_lock = job.max_active_runs or plan.has_preconditions or any(step.pool for step in plan.roots)
    is_held = due > micros or (needs_lock and not may_lock)
    run = NewRun(
        kind=RunKind.TASK,
        job_id=job.id,
        trigger_id=None,
        revision_id=job.revision_id,
        plan_digest=job.plan_digest,
        max_active_runs=job.max_active_runs,
        scheduled_for=due,
        interval_start=due,
        not_before=due,
        held=HeldBy.TIME if is_held else "",
        labels=job.labels,
        settings_text=to_json(settings),
        created_by="the project",
    )
    with write_transaction() if needs_lock and not is_held else nullcontext():
        create_runs([run], micros)
    if due > micros:
        wake(ProcessRole.SCHEDULER)
    elif is_held:  # If this process dies first, a scheduler releases it.
        after_commit(lambda: release_now(run.id, now))
    return run.id, settings


def _find_job(call: TaskCall) -> _TaskJob | None:
    return next(map(_TaskJob._make, sql.prepared(_FIND_JOB, call.job_name)), None)


def _prepare_job(call: TaskCall, options: dict[str, Any]) -> _TaskJob:
    name = call.job_name
    definition = job_for(name, call.function, options).definition()
    if _needs_saving(name, definition):
        apart_from_caller(lambda: _save(name, definition, current_time()))
    if not ((job := _find_job(call)) and job.plan.step_calling(call.function)):
        raise InvalidInput(f"The job {name} has no step that calls {call.function}. Add one, or rename the job.")
    return job


def _needs_saving(name: str, definition: dict[str, Any]) -> bool:
    """A job follows the backend's options until somebody edits it, or a file declares it."""
    job = Job.objects.live().select_related("revision").filter(name=name).first()
    if job is None:
        return True
    is_ours = job.source == DJANGO_TASKS and job.current.created_by == _BACKEND.name
    return is_ours and job.current.definition != definition


def _save(name: str, definition: dict[str, Any], now: datetime) -> None:
    from schedapp.engine.definitions.deploy import deploy  # Most processes never need to load deploys.

    file = DefinitionFile(source=DJANGO_TASKS, definitions=Definitions.parse({"jobs": [{"name": name, **definition}]}))
    with write_transaction():
        if _needs_saving(name, definition):
            deploy([file], _BACKEND, now, partial=True, only_triggers=[])
