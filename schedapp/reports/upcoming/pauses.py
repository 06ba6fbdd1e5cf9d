"""Skipped fires and maintenance pauses that are in force or still to come."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from schedapp.models import Pause, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.pauses import current_pauses
from schedapp.reports.upcoming.fires import Pauses, coming_fires
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_instant


def pauses_of_cause(cause: str, now: datetime) -> QuerySet[Pause]:
    return current_pauses(now).filter(cause=cause, trigger__deleted_at=None).order_by("start", "id")


def coming_skips(now: datetime) -> QuerySet[Pause]:
    """Leave out a skip whose fire will not come, as when a lifted pause lets `max_fires` be used up before it."""
    skips, pauses = pauses_of_cause(PauseCause.SKIPPED_BY_HAND, now), Pauses(now)
    triggers = Trigger.objects.filter(pk__in=skips.values("trigger")).select_related("schedule")
    walks = {trigger.pk: trigger.walk(pauses.spans_of(trigger)) for trigger in triggers if trigger.is_readable()}
    rows = skips.filter(trigger__id__any=list(walks)).values_list("pk", "trigger_id", "start")
    coming = [key for key, trigger_id, due in rows if walks[trigger_id].reaches(to_instant(due))]
    return skips.filter(pk__any=coming).select_related("trigger__job")


def skipped_fire(trigger: Trigger, due: datetime | None, now: datetime) -> Pause:
    """Return the skip of the fire at `due`, or else the trigger's soonest skip."""
    skipped = coming_skips(now).filter(trigger=trigger)
    if (pause := (skipped.filter(start=due) if due else skipped).first()) is None:
        raise InvalidInput(
            f"{trigger} has no skipped fire {'at that time ' if due else ''}that is still to come", "due"
        )
    return pause


def due_time(trigger: Trigger, moment: datetime) -> datetime:
    """Return the due time that `moment` names. Under jitter, that may be the start which "next run" shows."""
    instant = to_instant(moment)
    is_due = trigger.timing().table.count(instant, instant)
    return moment if is_due else moment - timedelta(microseconds=trigger.jitter)


def next_due(trigger: Trigger, now: datetime) -> datetime:
    """Return the due time of the next fire that will run."""
    if (fire := next(coming_fires(trigger, now, Pauses(now)), None)) is None:
        raise InvalidInput(f"{trigger} has no coming fire to skip")
    return fire.due
