"""Applies the fixes that are offered when an external job's reports are steadily off."""

from datetime import datetime

from schedapp.engine.access import Actor
from schedapp.engine.definitions import edit
from schedapp.models import Job, Trigger
from schedapp.spec.external import EXTERNAL
from schedapp.spec.problems import InvalidInput


def use_zone(trigger: Trigger, zone: str, actor: Actor, now: datetime) -> None:
    """A trigger with a shared schedule gets a copy of its own, since the others may be right as they are."""
    _require_external(trigger.job)
    written = {"name": trigger.name, **trigger.schedule.definition, **trigger.definition, "timezone": zone}
    edit.save_trigger(trigger.job, written, actor, now, trigger=trigger, version=trigger.version)


def use_grace(job: Job, grace: str, actor: Actor, now: datetime) -> None:
    _require_external(job)
    written = job.written(triggers=[]) | {EXTERNAL: {"grace": grace}}
    edit.save_job(written, actor, now, job=job, version=job.version, keep_triggers=True)


def _require_external(job: Job) -> None:
    if not job.external:
        raise InvalidInput(f"{job} is no longer external.")
