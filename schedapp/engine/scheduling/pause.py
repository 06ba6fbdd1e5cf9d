"""Pauses. Their due times are recorded as paused and never replayed."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM, Actor, Role
from schedapp.engine.execution.maintenance import release_held
from schedapp.engine.isolation import flag_trigger, isolate
from schedapp.engine.scheduling.cursor import (
    CURSOR_FIELDS,
    MOST_UNCONFIRMED_RUNS,
    activate,
    confirm_runs,
    runs_due_at_once,
    set_next_fire,
)
from schedapp.engine.scheduling.fire import bring_up_to_date
from schedapp.engine.transactions import BATCH, in_batches, write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Event, Job, Pause, Trigger
from schedapp.models.bulk import insert_all, save_fields
from schedapp.models.enums import Door, PauseCause, ProcessRole
from schedapp.models.fields import has_label, to_micros
from schedapp.models.pauses import JUST_AFTER, current_pauses, spans_by_trigger
from schedapp.spec.base import Spec, Text
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_instant
from schedapp.timetable.wording import local_moment

_TIME_TO_TYPE = timedelta(minutes=15)  # A start that has only just gone by means now.


class _MaintenanceText(Spec):
    label: Text = ""
    note: Text = ""


def pause_triggers(
    triggers: Iterable[Trigger], actor: Actor, now: datetime, until: datetime | None = None, *, shorten: bool = True
) -> int:
    """Return how many changed. A paused trigger gets the new end, or none. Without `shorten`, never an earlier one."""
    ids = _operable(triggers, actor)
    require_future(until, now)
    return sum(_pause(batch, actor, now, until, shorten) for batch in in_batches(ids))


def _operable(triggers: Iterable[Trigger], actor: Actor) -> list[int]:
    """Return their ids. They are changed in batches, so a refusal must come before the first."""
    actor.require_anywhere(Role.OPERATOR)
    ids = [trigger.pk for trigger in triggers]
    actor.require_over_jobs(Role.OPERATOR, Job.objects.filter(triggers__id__any=ids))
    return ids


def _pause(ids: Sequence[int], actor: Actor, now: datetime, until: datetime | None, shorten: bool) -> int:
    with write_transaction():
        changing = [trigger for trigger in _reload(ids) if trigger.active or trigger.resume_at != until]
        if until and not shorten:
            changing = [t for t in changing if t.active or (t.resume_at and t.resume_at < until)]
        # What `missed: all` still owes from before the pause waits for it to end.
        closing = [trigger.pk for trigger in changing if trigger.active and trigger.missed != "all"]
        end_trigger_pauses(changing, now)
        reason = f"Paused by {actor.name}."
        Pause.objects.bulk_create(
            Pause(trigger=t, cause=PauseCause.PAUSED, reason=reason, start=_pause_start(t, now), end=until)
            for t in changing
        )
        bring_up_to_date(closing, to_micros(now), closing=True)
        for trigger in changing:
            trigger.active, trigger.next_fire_at, trigger.resume_at = False, None, until
        save_fields(changing, ("active", "next_fire_at", "resume_at"))
        after = {"until": until.isoformat()} if until else None
        insert_all([audit.event(actor, now, "trigger.paused", t, after=after) for t in changing])
    return len(changing)


def _pause_start(trigger: Trigger, now: datetime) -> datetime:
    """A due time that still waits for its jitter is shown as the next run, so the pause takes it in."""
    if trigger.active and trigger.jitter and trigger.next_due_at:
        return min(now, max(trigger.next_due_at, now - timedelta(microseconds=trigger.jitter)))
    return now


def resume_triggers(triggers: Iterable[Trigger], actor: Actor, now: datetime, *, confirmed: bool = False) -> int:
    """Return how many changed. One that has never been active is activated, which may start a catch-up."""
    ids = _operable(triggers, actor)
    if not confirmed:
        at_once = 0
        for trigger in _reload(ids).filter(active=False, anchor=None):
            activate(trigger, now)  # On a copy that is not saved.
            at_once += runs_due_at_once(trigger, now)
        # A page can always ask, and has shown nothing of these runs. A script is held to the same rule as a deploy.
        confirm_runs(at_once, confirmed, 0 if actor.door in (Door.PAGE, Door.ADMIN) else MOST_UNCONFIRMED_RUNS)
    return sum(_resume(batch, actor, now) for batch in in_batches(ids))


def _resume(ids: Sequence[int], actor: Actor, now: datetime) -> int:
    with write_transaction():
        changing = [trigger for trigger in _reload(ids) if not trigger.active]
        events = []
        for trigger in changing:
            after = None
            if trigger.anchor is None:
                # Its pauses covered no due time, and one of them would swallow an `@once`.
                trigger.pauses.filter(cause=PauseCause.PAUSED).delete()
                activate(trigger, now)
                after = {"timing": trigger.timing().snapshot()}
            trigger.active, trigger.resume_at = True, None
            set_next_fire(trigger)
            events.append(audit.event(actor, now, "trigger.resumed", trigger, after=after))
        end_trigger_pauses(changing, now + JUST_AFTER)
        save_fields(changing, CURSOR_FIELDS)
        insert_all(events)
        bring_up_to_date([trigger.pk for trigger in changing], to_micros(now))
        wake(ProcessRole.SCHEDULER)
    return len(changing)


def resume_expired(now: datetime) -> None:
    """Resume a batch of triggers whose pauses have run out. One that cannot be resumed is flagged and left paused."""
    with write_transaction():
        isolate(
            list(Trigger.objects.filter(resume_at__lte=now).only("id")[:BATCH]),
            lambda triggers: resume_triggers(triggers, SYSTEM, now, confirmed=True),
            lambda trigger, fault: flag_trigger(trigger.pk, fault, resume_at=None),
        )


def skip_fire(trigger: Trigger, due: datetime, actor: Actor, now: datetime) -> Pause:
    """Skip one coming due time. `end_pause` takes it back."""
    actor.require_over(Role.OPERATOR, trigger)
    with write_transaction():
        trigger.refresh_from_db()
        walk = trigger.walk(spans_by_trigger([trigger], now)[trigger.pk])
        if due.microsecond or not walk.reaches(to_instant(due)):
            later = walk.after(to_instant(due)).next_due
            advice = f"; the first after it is {local_moment(later, walk.table.zone)}" if later else ""
            raise InvalidInput(f"this is not one of the coming due times of {trigger}{advice}", "due")
        skipped = {"reason": f"Skipped by {actor.name}.", "end": due + timedelta(seconds=1)}
        pause, is_new = trigger.pauses.get_or_create(defaults=skipped, cause=PauseCause.SKIPPED_BY_HAND, start=due)
        if is_new:
            audit.record(actor, now, "trigger.fire_skipped", trigger, after={"due": due.isoformat()})
    return pause


def start_maintenance(
    actor: Actor,
    now: datetime,
    until: datetime | None,
    *,
    start: datetime | None = None,
    label: str = "",
    note: str = "",
    dry_run: bool = False,
) -> Pause:
    """Pause every trigger, or those with a label. Running steps carry on, and all other work waits."""
    actor.require(Role.OPERATOR)
    if start and start < now - _TIME_TO_TYPE:
        raise InvalidInput("this has already gone by; give a later time, or leave it out to begin now", "start")
    words, start = _MaintenanceText.parse({"label": label.strip(), "note": note.strip()}), max(start or now, now)
    require_future(until, start)
    _require_over_label(actor, words.label)
    reason = f"Maintenance pause by {actor.name}" + (f": {words.note}" if words.note else ".")
    pause = Pause(cause=PauseCause.MAINTENANCE, label=words.label, reason=reason, start=start, end=until)
    if dry_run:
        return pause
    with write_transaction():
        pause.save()
        asked = {"start": start.isoformat(), "until": until and until.isoformat(), "note": words.note}
        audit.record(actor, now, "maintenance.started", words.label or "everything", after=asked)
    return pause


def _require_over_label(actor: Actor, label: str) -> None:
    """A maintenance pause stops every job that it covers, whichever team's that is."""
    actor.require(Role.OPERATOR)
    jobs = Job.objects.live()
    if label:
        jobs = jobs.filter(has_label(label) | Q(pk__in=Trigger.objects.live().filter(has_label(label)).values("job")))
    try:
        actor.require_over_jobs(Role.OPERATOR, jobs)
    except PermissionDenied as error:
        raise PermissionDenied(f"The pause covers jobs of a team; a label can narrow it. {error}") from None


def end_pause(pause: Pause, actor: Actor, now: datetime) -> None:
    """End a maintenance pause early, or take back one that is still to come, or a skipped fire."""
    if pause.trigger:
        actor.require_over(Role.OPERATOR, pause.trigger)
    else:
        _require_over_label(actor, pause.label)
    with write_transaction():
        rows = current_pauses(now).filter(pk=pause.pk, cause__in=[PauseCause.MAINTENANCE, PauseCause.SKIPPED_BY_HAND])
        if not rows.exists():
            raise InvalidInput("This is not a maintenance pause or a skipped fire that is still in force.")
        action = "trigger.fire_restored" if pause.trigger else "maintenance.ended"
        subject = pause.trigger or pause.label or "everything"
        audit.record(actor, now, action, subject, before={"start": pause.start.isoformat()})
        if pause.start > now or pause.cause == PauseCause.SKIPPED_BY_HAND:
            rows.delete()
        else:
            rows.update(end=now + JUST_AFTER)
        release_held(to_micros(now + JUST_AFTER))
        wake(ProcessRole.SCHEDULER)


def suspend_jobs(jobs: Iterable[Job], reason: str, actor: Actor, now: datetime) -> None:
    """Hold jobs whose definition has gone missing. Their triggers' own switches are left alone."""
    actor.require(Role.EDITOR)
    with write_transaction():
        already = set(Pause.objects.filter(cause=PauseCause.SUSPENDED, end=None).values_list("job_id", flat=True))
        jobs = [job for job in jobs if job.pk not in already]
        Pause.objects.bulk_create(Pause(job=job, cause=PauseCause.SUSPENDED, reason=reason, start=now) for job in jobs)
        Event.objects.bulk_create(
            audit.event(actor, now, "job.suspended", job, after={"reason": reason}) for job in jobs
        )


def lift_suspensions(jobs: Iterable[Job], actor: Actor, now: datetime) -> None:
    ids = {job.pk for job in jobs}
    for pause in Pause.objects.filter(cause=PauseCause.SUSPENDED, end=None).select_related("job"):
        if pause.job_id in ids:
            pause.end = now + JUST_AFTER
            pause.save()
            audit.record(actor, now, "job.reinstated", pause.job)


def _reload(ids: Sequence[int]) -> QuerySet[Trigger]:
    return Trigger.objects.live().filter(pk__any=ids).select_related("job", "schedule").order_by("id")


def end_trigger_pauses(triggers: list[Trigger], end: datetime) -> None:
    theirs = Pause.objects.filter(trigger__id__any=[trigger.pk for trigger in triggers], cause=PauseCause.PAUSED)
    theirs.filter(Q(end=None) | Q(end__gt=end)).update(end=end)


def require_future(until: datetime | None, now: datetime) -> None:
    if until is not None and until <= now:
        raise InvalidInput("this must be after the pause begins", "until")
