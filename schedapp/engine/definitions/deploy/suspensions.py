"""Holds triggers whose named schedule or LOC scheduled job has gone from a watched folder, until it is back."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import QuerySet

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.definitions.deploy.changes import Deployment, declared_names
from schedapp.engine.definitions.deploy.scheduled_jobs import undeclared_triggers
from schedapp.engine.transactions import write_transaction
from schedapp.models import Event, Pause, Trigger
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.files.loc import ScheduledJob


def suspend_triggers(sources: Collection[str], files: list[DefinitionFile], actor: Actor, now: datetime) -> None:
    """Those that rest on something of these sources' which none of these files declares."""
    declared = declared_names(files, "schedules")
    unscheduled = Trigger.objects.live().filter(schedule__source__in=sources).exclude(schedule__name__in=declared)
    with write_transaction():
        wanted = [(trigger, _reason(trigger.source)) for trigger in undeclared_triggers(sources, files)]
        wanted += [
            (each, _reason(f"schedule {each.schedule}")) for each in unscheduled.select_related("job", "schedule")
        ]
        held = set(_standing().values_list("trigger_id", "reason"))
        new = [(trigger, reason) for trigger, reason in wanted if (trigger.pk, reason) not in held]
        Pause.objects.bulk_create(Pause(trigger=each, cause="suspended", reason=why, start=now) for each, why in new)
        Event.objects.bulk_create(
            audit.event(actor, now, "trigger.suspended", each, after={"reason": why}) for each, why in new
        )


def reinstate_triggers(deployment: Deployment) -> None:
    """Those whose missing part this deploy declares, and those that no longer rest on it."""
    declared = set(() if deployment.partial else _declared(deployment.files))
    lifted = []
    for pause in _standing().select_related("trigger__job", "trigger__schedule"):
        trigger = pause.trigger
        assert trigger
        parts = [(trigger.source, trigger.source), (f"schedule {trigger.schedule}", trigger.schedule.source)]
        if not any(pause.reason == _reason(part) and (part, source) not in declared for part, source in parts):
            lifted.append(pause.pk)
            deployment.events.append(audit.event(deployment.actor, deployment.now, "trigger.reinstated", trigger))
    Pause.objects.filter(pk__in=lifted).update(end=deployment.now)


def follow_renamed_schedule(old: str, new: str) -> None:
    """A suspension knows by its reason what is missing."""
    _standing().filter(reason=_reason(f"schedule {old}")).update(reason=_reason(f"schedule {new}"))


def _declared(files: list[DefinitionFile]) -> Iterable[tuple[str, str]]:
    """Each with the source that it has once it is deployed."""
    for file in files:
        yield from ((f"schedule {schedule.name}", file.source) for schedule in file.definitions.schedules)
        if isinstance(file.loc, ScheduledJob):
            yield file.loc.source, file.loc.source


def _reason(missing: str) -> str:
    return f"Suspended: no file declares the {missing} any more."


def _standing() -> QuerySet[Pause]:
    return Pause.objects.filter(cause="suspended", end=None, trigger__isnull=False)
