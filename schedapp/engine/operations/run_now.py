"""Starts a run now, on request."""

from datetime import datetime
from typing import Any

from schedapp.engine import audit
from schedapp.engine.access import Actor, Role
from schedapp.engine.execution.create import NewRun, create_runs
from schedapp.engine.transactions import write_transaction
from schedapp.models import Job, Run, Trigger
from schedapp.models.enums import RunKind
from schedapp.models.fields import to_json, to_micros
from schedapp.spec.base import Inputs, Spec
from schedapp.spec.problems import InvalidInput


class _Request(Spec):
    inputs: Inputs


def start_run(
    target: Job | Trigger,
    actor: Actor,
    now: datetime,
    inputs: dict[str, Any] | None = None,
    *,
    overwrite_cache: bool = False,
) -> Run:
    """Start a manual run. If the target is a trigger, the run has that trigger's inputs and overrides.

    A run of the job itself is recorded under a failing trigger that would have run the same, so that it can recover.
    """
    actor.require(Role.OPERATOR)
    given = _Request.parse({"inputs": inputs or {}}).inputs
    with write_transaction():
        target.refresh_from_db()
        if target.deleted_at:
            raise InvalidInput(f"{target} has been deleted.")
        job, trigger = (target.job, target) if isinstance(target, Trigger) else (target, None)
        revision = trigger.revision if trigger else job.current
        settings = new_settings(job, trigger, given)
        settings["inputs"] = _Request.parse({"inputs": settings["inputs"]}).inputs
        trigger = trigger or _failing_trigger_with(settings, job)
        if given:
            settings["given"] = list(given)
        if overwrite_cache:
            settings["overwrite_cache"] = True
        micros = to_micros(now)
        new = NewRun(
            kind=RunKind.MANUAL,
            job_id=job.pk,
            trigger_id=trigger.pk if trigger else None,
            revision_id=revision.pk,
            plan_digest=revision.plan_digest,
            max_active_runs=job.max_active_runs,
            scheduled_for=micros,
            interval_start=micros,
            not_before=micros,
            labels=to_json((trigger or job).labels),
            settings_text=to_json(settings),
            created_by=actor.name,
        )
        create_runs([new], micros)
        run = Run.objects.get(pk=new.id)
        audit.record(actor, now, "run.started", run, after={"inputs": given})
    return run


def _failing_trigger_with(settings: dict[str, Any], job: Job) -> Trigger | None:
    """Return a failing trigger that runs the job's current revision with these settings, if there is one."""
    for trigger in job.triggers.filter(failing=True, revision=job.current).order_by("name"):
        its_own = new_settings(job, trigger, {})
        if {key: its_own[key] for key in its_own.keys() - {"timezone", "annotations"}} == settings:
            return trigger
    return None


def new_settings(job: Job, trigger: Trigger | None, given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that a new run gets, with the inputs that somebody has typed laid over them."""
    settings = dict(trigger.run_settings) if trigger else settings_without_trigger(job)
    if settings.get("time_input") in given:
        del settings["time_input"]
    spec = (trigger.revision if trigger else job.current).spec()
    return settings | {"inputs": spec.fit(settings.get("inputs", {}) | given, settings.get("time_input"))}


def settings_without_trigger(job: Job) -> dict[str, Any]:
    """A required parameter that the job's triggers bind to the due time gets the time of the request."""
    spec = job.current.spec()
    unfilled = {parameter.name for parameter in spec.parameters or () if parameter.required} - spec.inputs.keys()
    of_triggers = job.triggers.filter(deleted_at=None).order_by("id").values_list("run_settings", flat=True)
    for settings in of_triggers if unfilled else ():
        if settings.get("time_input") in unfilled:
            return {"time_input": settings["time_input"]}
    return {}
