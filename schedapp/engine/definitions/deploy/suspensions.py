"""Suspends triggers whose named schedule or LOC scheduled job has gone from a watched folder, until it is back."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import QuerySet

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.engine.definitions.deploy.deployment import Deployment, declared_names
from schedapp.engine.definitions.deploy.origins import undeclared_triggers
from schedapp.engine.transactions import write_transaction
from schedapp.models import Event, Pause, Schedule, Trigger, sql
from schedapp.models.enums import PauseCause
from schedapp.spec.definitions import DefinitionFile
from schedapp.spec.files.loc import ScheduledJob


def suspend_triggers(sources: Collection[str], files: list[DefinitionFile], actor: Actor, now: datetime) -> None:
    """Suspend the triggers whose schedule or scheduled job came from these sources, and is in none of these files."""
    declared = declared_names(files, "schedules")
    unscheduled = Trigger.objects.live().filter(schedule__source__in=sources).exclude(schedule__name__in=declared)
    with write_transaction():
        wanted = [
            Pause(trigger=trigger, missing_source=trigger.source, reason=_reason(trigger.source))
            for trigger in undeclared_triggers(sources, files)
        ]
        wanted += [
            Pause(trigger=trigger, missing_schedule=trigger.schedule, reason=_reason(f"schedule {trigger.schedule}"))
            for trigger in unscheduled.select_related("job", "schedule")
        ]
        held = set(_open_suspensions().values_list("trigger", "missing_schedule", "missing_source"))
        new = [each for each in wanted if (each.trigger_id, each.missing_schedule_id, each.missing_source) not in held]
        for pause in new:
            pause.cause, pause.start = PauseCause.SUSPENDED, now
        Pause.objects.bulk_create(new)
        Event.objects.bulk_create(
            audit.event(actor, now, "trigger.suspended", pause.trigger, after={"reason": pause.reason}) for pause in new
        )


def reinstate_triggers(deployment: Deployment) -> None:
    """End the suspensions of triggers whose missing part this deploy declares, or that no longer depend on it."""
    if not sql.exists('schedapp_pause WHERE cause = ? AND "end" IS NULL', PauseCause.SUSPENDED.value):
        return
    files = [] if deployment.partial else deployment.files
    schedules = {(schedule.name, file.source) for file in files for schedule in file.definitions.schedules}
    scheduled_jobs = {file.loc.source for file in files if isinstance(file.loc, ScheduledJob)}
    lifted = []
    for pause in _open_suspensions().select_related("trigger__job", "trigger__schedule"):
        trigger = pause.trigger
        assert trigger
        if pause.missing_schedule_id == trigger.schedule_id:
            is_over = (trigger.schedule.name, trigger.schedule.source) in schedules
        else:
            is_over = pause.missing_source != trigger.source or trigger.source in scheduled_jobs
        if is_over:
            lifted.append(pause.pk)
            deployment.events.append(audit.event(deployment.actor, deployment.now, "trigger.reinstated", trigger))
    if lifted:
        Pause.objects.filter(pk__any=lifted).update(end=deployment.now)


def follow_renamed_schedule(schedule: Schedule) -> None:
    _open_suspensions().filter(missing_schedule=schedule).update(reason=_reason(f"schedule {schedule}"))


def _reason(missing: str) -> str:
    return f"Suspended: no file declares the {missing} any more."


def _open_suspensions() -> QuerySet[Pause]:
    return Pause.objects.filter(cause=PauseCause.SUSPENDED, end=None, trigger__isnull=False)
