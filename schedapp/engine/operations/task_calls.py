"""Makes a run for a call of a Django task, and the task's job if need be. A call has no entry in the audit log."""

import secrets
from datetime import datetime
from typing import Any, NamedTuple

from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.create import NewRun, create_runs
from schedapp.engine.operations.delayed import release_now
from schedapp.engine.transactions import (
    Lock,
    after_commit,
    apart_from_caller,
    locks_would_outlast_call,
    write_transaction,
)
from schedapp.engine.wakeups import wake
from schedapp.models import Job, sql
from schedapp.models.enums import Door, HeldBy, ProcessRole, RunKind
from schedapp.models.fields import to_json, to_micros
from schedapp.models.job import DJANGO_TASKS
from schedapp.models.plan import plan_for
from schedapp.spec.definitions import DefinitionFile, Definitions
from schedapp.spec.problems import InvalidInput
from schedapp.spec.task_call import TaskCall, job_for

_BACKEND = Actor("the task backend", Role.EDITOR, Door.CODE)
# The jobs to which this process has applied its options. Once is enough, and keeps two releases of a project that run
# side by side from revising a job at every call.
_applied: set[tuple[str, str]] = set()


class _TaskJob(NamedTuple):
    id: int
    revision_id: int
    plan_digest: str
    max_active_runs: int | None
    labels: str


def enqueue_call(call: TaskCall, at: datetime | None, options: dict[str, Any], now: datetime) -> tuple[int, Any]:
    """Make the run as part of any transaction that the caller has open, and return its id and settings."""
    job, due = _job_of(call, options, now), max(at or now, now)
    plan = plan_for(job.plan_digest, job.revision_id)
    if not plan.step_calling(call.function):
        raise InvalidInput(f"The job {call.job_name} has no step that calls {call.function}. Add one, or rename it.")
    # The token keeps a result's id from being guessed, or from naming another call after a rollback.
    settings = call.run_settings(
        token=secrets.token_hex(12), enqueued_at=to_micros(now), run_after=at and to_micros(at)
    )
    # A run that goes straight into the queue reads nothing that others change, and so needs no lock.
    needs_lock = bool(job.max_active_runs or plan.has_preconditions or any(step.pool for step in plan.roots))
    is_held = due > now or (needs_lock and locks_would_outlast_call())
    run = NewRun(
        kind=RunKind.TASK,
        job_id=job.id,
        trigger_id=None,
        revision_id=job.revision_id,
        plan_digest=job.plan_digest,
        max_active_runs=job.max_active_runs,
        scheduled_for=to_micros(due),
        interval_start=to_micros(due),
        not_before=to_micros(due),
        held=HeldBy.TIME if is_held else "",
        labels=job.labels,
        settings_text=to_json(settings),
        created_by="the project",
    )
    with write_transaction(lock=Lock.BOTH if needs_lock and not is_held else Lock.NONE):
        create_runs([run], to_micros(now))
        if due > now:
            wake(ProcessRole.SCHEDULER)
        elif is_held:  # If this process dies first, a scheduler releases it.
            after_commit(lambda: release_now(run.id, now))
    return run.id, settings


def _job_of(call: TaskCall, options: dict[str, Any], now: datetime) -> _TaskJob:
    statement = """SELECT j.id, j.revision_id, r.plan_digest, j.max_active_runs, j.labels
        FROM schedapp_job j CROSS JOIN schedapp_revision r
        WHERE j.name = ? AND j.deleted_at IS NULL AND r.id = j.revision_id"""
    name = call.job_name
    key = name, repr(options)
    if key not in _applied or not (found := sql.prepared(statement, name)):
        definition = job_for(name, call.function, options).definition()
        if _needs_saving(name, definition):
            apart_from_caller(lambda: _save(name, definition, now))
        after_commit(lambda: _applied.add(key))
        found = sql.prepared(statement, name)
    return _TaskJob(*found[0])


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
