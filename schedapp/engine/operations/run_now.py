"""Starts a run on request, now or at a given time."""

from datetime import datetime
from math import ceil
from typing import Annotated, Any

from django.db import IntegrityError
from django.db.models import QuerySet
from pydantic import Field

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs
from schedapp.engine.operations.delayed import release_now
from schedapp.engine.operations.run_settings import new_settings
from schedapp.engine.transactions import Lock, after_commit, write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Job, Run, Trigger
from schedapp.models.bulk import insert_all
from schedapp.models.compiled import compiled
from schedapp.models.enums import HeldBy, ProcessRole, RunKind
from schedapp.models.fields import SECOND, from_micros, to_json, to_micros
from schedapp.models.lookup import bare_run, run_with_key
from schedapp.spec.base import Inputs, Spec, Text
from schedapp.spec.events import supplied_parameters
from schedapp.spec.problems import InvalidInput


class _Request(Spec):
    inputs: Inputs
    key: Annotated[Text, Field(min_length=1, max_length=255)] | None = None


def start_run(
    target: Job | Trigger,
    actor: Actor,
    now: datetime,
    inputs: dict[str, Any] | None = None,
    *,
    overwrite_cache: bool = False,
    at: datetime | None = None,
    key: str | None = None,
    lock_free: bool = False,
) -> Run:
    """Start a manual run. If the target is a trigger, the run has that trigger's inputs and overrides.

    - A run of the job itself is recorded under a failing trigger that would have run the same, so that it can recover.
    - `at` delays it, unless that time has passed.
    - If the job has a run with this `key`, that is returned and nothing is started.
    - `lock_free` takes no write lock until the caller's transaction has committed.
    """
    actor.require_over(Role.OPERATOR, target)
    request = _Request.parse({"inputs": inputs or {}, "key": key})
    due = from_micros(ceil(at.timestamp()) * SECOND) if at and at > now else now
    # The key may be in somebody's open transaction, and whoever waits for that must hold no lock.
    is_held = lock_free or key is not None or due > now
    job_id = target.job_id if isinstance(target, Trigger) else target.pk
    if first := run_with_key(job_id, request.key):
        return first
    try:
        with write_transaction(lock=Lock.NONE if is_held else Lock.BOTH):
            run = _create(target, actor, now, request, due, overwrite_cache=overwrite_cache, is_held=is_held)
    except IntegrityError:
        if not (first := run_with_key(job_id, request.key)):
            raise
        return first
    if due > now:
        after_commit(lambda: wake(ProcessRole.SCHEDULER))
    elif is_held:  # If this process dies first, a scheduler releases it.
        after_commit(lambda: release_now(run.pk, due))
        after_commit(run.refresh_from_db)
    return run


def _create(
    target: Job | Trigger,
    actor: Actor,
    now: datetime,
    request: _Request,
    due: datetime,
    *,
    overwrite_cache: bool,
    is_held: bool,
) -> Run:
    [target] = _triggers_with_id(target.pk) if isinstance(target, Trigger) else _jobs_with_id(target.pk)
    if target.deleted_at:
        raise InvalidInput(f"{target} has been deleted.")
    job, trigger = (target.job, target) if isinstance(target, Trigger) else (target, None)
    job.require_steps()
    revision = trigger.revision if trigger else job.current
    settings = new_settings(job, trigger, request.inputs)
    settings["inputs"] = _Request.parse({"inputs": settings["inputs"]}).inputs
    if not trigger and job.failing and due == now:
        trigger = _failing_trigger_with(settings, job)
    own = {"given": list(request.inputs), "overwrite_cache": overwrite_cache, "delayed": due > now}
    new = NewRun(
        kind=RunKind.MANUAL,
        job_id=job.pk,
        trigger_id=trigger.pk if trigger else None,
        revision_id=revision.pk,
        plan_digest=revision.plan_digest,
        max_active_runs=job.max_active_runs,
        scheduled_for=to_micros(due),
        interval_start=to_micros(due),
        not_before=to_micros(due),
        held=HeldBy.TIME if is_held else "",
        key=request.key,
        labels=to_json((trigger or job).labels),
        settings_text=to_json(settings | {name: value for name, value in own.items() if value}),
        created_by=actor.name,
    )
    create_runs([new], to_micros(now))
    run = bare_run(new.id)
    run.job, run.trigger, run.revision = job, trigger, revision
    when = {"at": due.isoformat()} if due > now else {}
    insert_all([audit.event(actor, now, "run.started", run, after={"inputs": request.inputs} | when)])
    return run


@compiled
def _jobs_with_id(job_id: int) -> QuerySet[Job]:
    return Job.objects.select_related("revision").filter(pk=job_id)


@compiled
def _triggers_with_id(trigger_id: int) -> QuerySet[Trigger]:
    return Trigger.objects.select_related("job", "revision__job").filter(pk=trigger_id)


def _failing_trigger_with(settings: dict[str, Any], job: Job) -> Trigger | None:
    """Return a failing trigger that runs the job's current revision with these settings, if there is one."""
    for trigger in job.triggers.filter(failing=True, revision=job.current).order_by("name"):
        its_own = new_settings(job, trigger, {}, supplied_parameters(trigger.definition))
        if {key: its_own[key] for key in its_own.keys() - {"timezone", "annotations"}} == settings:
            return trigger
    return None
