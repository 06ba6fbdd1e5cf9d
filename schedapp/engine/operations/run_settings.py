"""The revision and the settings that a run gets from its job or its trigger."""

from collections.abc import Collection
from typing import Any

from schedapp.models import Job, Run, Trigger
from schedapp.models.enums import RunKind
from schedapp.spec.events import EVENT_INPUTS, output_parameters
from schedapp.spec.job import JobSpec

_KEPT = ("given", "overwrite_cache", "delayed", "inherited", "from_schedule", "upstream")


def follow_trigger(run: Run) -> None:
    """Bring the run to the revision and settings that a new one would get. Inputs that somebody typed are kept.

    A call of a task keeps all of its own settings.
    """
    trigger = run.trigger if run.trigger and not run.trigger.deleted_at else None
    run.revision = trigger.revision if trigger else run.job.current
    if run.kind != RunKind.TASK and (trigger or not run.trigger):
        stored = run.settings.get("inputs", {})
        given = {name: stored[name] for name in run.settings.get("given", ()) if name in stored}
        kept = {key: run.settings[key] for key in _KEPT if key in run.settings}
        supplied = output_parameters(kept.get("upstream", ())).values()
        run.settings = new_settings(run.job, trigger, given, supplied) | kept


def new_settings(
    job: Job, trigger: Trigger | None, given: dict[str, Any], supplied: Collection[str] = ()
) -> dict[str, Any]:
    """Return the settings that a new run gets, with the inputs that somebody has typed laid over them."""
    spec = (trigger.revision if trigger else job.current).spec()
    settings = dict(trigger.run_settings) if trigger else settings_without_trigger(job, spec)
    if settings.get("time_input") in given:
        del settings["time_input"]
    inputs, undeclared = settings.get("inputs", {}) | given, {}
    if trigger and (name := EVENT_INPUTS.get(trigger.automation, "")) in inputs:
        settings["has_event"] = True  # A job or a function that has no use for it need not declare it.
        if all(parameter.name != name for parameter in spec.parameters or ()):
            undeclared[name] = inputs.pop(name)
    return settings | {"inputs": spec.fit(inputs, settings.get("time_input"), supplied=supplied) | undeclared}


def settings_without_trigger(job: Job, spec: JobSpec) -> dict[str, Any]:
    """A required parameter that the job's triggers bind to the due time gets the time of the request."""
    unfilled = {parameter.name for parameter in spec.parameters or () if parameter.required} - spec.inputs.keys()
    if not unfilled:
        return {}
    for settings in job.triggers.filter(deleted_at=None).order_by("id").values_list("run_settings", flat=True):
        if settings.get("time_input") in unfilled:
            return {"time_input": settings["time_input"]}
    return {}
