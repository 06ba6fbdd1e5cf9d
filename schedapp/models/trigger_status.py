"""What a trigger's status can be, and the one rule that decides it."""

from django.db.models import Q, QuerySet, TextChoices, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from schedapp.models import Pause, Trigger
from schedapp.models.queries.upcoming import StoredTrigger
from schedapp.models.timing import stored_timing
from schedapp.spec.events import BY_SCHEDULE


class TriggerStatus(TextChoices):
    """The first that is true. Failing, late and flagged are not statuses: a trigger that is any of them still fires."""

    DELETED = "deleted", "Deleted"
    BROKEN = "broken", "Stopped"  # Its stored schedule cannot be read.
    NOT_ACTIVATED = "not_activated", "Not activated"
    ENDED = "ended", "Ended"
    PAUSED = "paused", "Paused"
    SUSPENDED = "suspended", "Suspended"
    MAINTENANCE = "maintenance", "Held for maintenance"
    ACTIVE = "active", "Active"


RESUMABLE = (TriggerStatus.PAUSED, TriggerStatus.NOT_ACTIVATED)  # Where room is short, both are called paused.


def status_of(trigger: Trigger | StoredTrigger, hold: Pause | None) -> TriggerStatus:
    """`hold` is the suspension or maintenance pause that is in force for the trigger."""
    if isinstance(trigger, Trigger) and trigger.deleted_at:
        return TriggerStatus.DELETED
    if is_set_aside(trigger) or not trigger.is_readable():
        return TriggerStatus.BROKEN
    if trigger.anchor is None:
        return TriggerStatus.NOT_ACTIVATED
    if has_ended(trigger):
        return TriggerStatus.ENDED
    if not trigger.active:
        return TriggerStatus.PAUSED
    return TriggerStatus(hold.cause) if hold else TriggerStatus.ACTIVE


def has_ended(trigger: Trigger | StoredTrigger) -> bool:
    """Return whether a trigger that has been activated has no fire left."""
    if trigger.next_due_at or not trigger.is_readable():
        return trigger.next_due_at is None
    spec = trigger.timing().spec
    return spec.has_clock or (spec.max_fires is not None and trigger.fire_count >= spec.max_fires)


def resumable(triggers: QuerySet[Trigger]) -> QuerySet[Trigger]:
    """Keep those whose status is in `RESUMABLE`, without reading each one."""
    has_fires = Q(anchor=None) | Q(next_due_at__isnull=False) | ~Q(automation=BY_SCHEDULE)
    off = triggers.filter(has_fires, active=False, deleted_at=None)
    schedule, calendars = Cast("schedule__definition", TextField()), Cast("schedule__calendars", TextField())
    for own, named in off.order_by().values_list(schedule, calendars).distinct():
        try:
            spec = stored_timing(own, named, 0).spec
        except ValueError:
            off = off.exclude(Exact(schedule, own), Exact(calendars, named))
            continue
        if spec.max_fires and not spec.has_clock:
            off = off.exclude(Exact(schedule, own), anchor__isnull=False, fire_count__gte=spec.max_fires)
    return off


def is_set_aside(trigger: Trigger | StoredTrigger) -> bool:
    """Return whether the scheduler has stopped firing the trigger because it could not read its schedule."""
    return bool(trigger.active and trigger.next_due_at and not trigger.next_fire_at)
