"""Runs a past range of a trigger's due times, a few at a time."""

from datetime import datetime
from itertools import islice

from django.db.models import Q

from schedapp.engine import audit
from schedapp.engine.access import SYSTEM, Actor, Role
from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs
from schedapp.engine.isolation import isolate
from schedapp.engine.operations.backfill_plan import Action, BackfillEntry, BackfillPlan, plan_due_times
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.operations.clear import run_again
from schedapp.engine.operations.run_settings import follow_trigger
from schedapp.engine.scheduling.skips import supersede_skips
from schedapp.engine.transactions import write_transaction
from schedapp.engine.wakeups import wake
from schedapp.models import Backfill, Pause, Run, Trigger
from schedapp.models.enums import BackfillState, ProcessRole, RunKind, RunState
from schedapp.models.fields import to_json, to_micros
from schedapp.models.queries.backfills import backfills_with_room, remember_results
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant

MAX_CONCURRENCY = 1000
_LOOK_AHEAD = 17  # Due times beyond the free slots, so that those with nothing to do are passed over in strides.


def start_backfill(
    plan: BackfillPlan, actor: Actor, now: datetime, concurrency: int = 1, *, downstream: bool = False
) -> Backfill:
    """Its runs count for `after` triggers only with `downstream`."""
    actor.require_over(Role.OPERATOR, plan.trigger)
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InvalidInput(f"use a number from 1 to {MAX_CONCURRENCY:,}", "concurrency")
    dues = [due for due, action in zip(plan.dues, plan.actions, strict=True) if action != Action.KEEP]
    first, last = (to_datetime(dues[0]), to_datetime(dues[-1])) if dues else (now, now)
    with write_transaction():
        if not Trigger.objects.live().filter(pk=plan.trigger.pk).exists():
            raise InvalidInput(f"{plan.trigger} has been deleted.")
        backfill = Backfill.objects.create(
            trigger=plan.trigger,
            state=BackfillState.RUNNING if dues else BackfillState.FINISHED,
            timing=plan.timing.snapshot(),
            first_due_at=first,
            last_due_at=last,
            next_due_at=first if dues else None,
            reprocess=plan.reprocess,
            concurrency=concurrency,
            downstream=downstream,
            total=len(dues),
            created_at=now,
            created_by=actor.name,
            finished_at=None if dues else now,
        )
        asked: dict[str, object] = {"from": first.isoformat(), "to": last.isoformat()}
        asked |= {"backfill": backfill.pk, "runs": len(dues), "reprocess": plan.reprocess}
        asked |= {"downstream": True} if downstream else {}
        audit.record(actor, now, "backfill.started", plan.trigger, after=asked)
        wake(ProcessRole.SCHEDULER)
    return backfill


def cancel_backfill(backfill: Backfill, actor: Actor, now: datetime) -> None:
    actor.require_over(Role.OPERATOR, backfill)
    with write_transaction():
        backfill.refresh_from_db()
        if backfill.finished_at:
            raise InvalidInput(f"Backfill {backfill.pk} has already ended.")
        backfill.state, backfill.finished_at, backfill.next_due_at = BackfillState.CANCELLED, now, None
        backfill.save()
        unfinished = backfill.runs.filter(state__in=[RunState.QUEUED, RunState.RUNNING]).values_list("id", flat=True)
        stop_runs(list(unfinished), f"Its backfill was cancelled by {actor.name}.", to_micros(now))
        audit.record(actor, now, "backfill.cancelled", backfill.trigger, after={"backfill": backfill.pk})


def feed_backfills(now: datetime) -> bool:
    """Start as many runs as each backfill has room for, or finish it. Return whether any moved on."""
    if not backfills_with_room():
        return False
    moved = list[bool]()
    with write_transaction(idle_timeout=5):
        unfinished = backfills_with_room()
        backfills = Backfill.objects.select_related("trigger__job", "trigger__revision").filter(pk__any=unfinished)
        for backfill in backfills.order_by("id"):
            isolate(
                [backfill],
                lambda batch: moved.extend(_feed(one, unfinished[one.pk], now) for one in batch),
                lambda failed, fault: _give_up(failed, fault, now),
            )
    return any(moved)


def _give_up(backfill: Backfill, fault: str, now: datetime) -> None:
    Backfill.objects.filter(pk=backfill.pk).update(state=BackfillState.CANCELLED, finished_at=now, next_due_at=None)
    problem = f"Its {backfill} was stopped by {fault}."
    Trigger.objects.filter(pk=backfill.trigger_id).update(problem=problem)
    audit.record(SYSTEM, now, "backfill.cancelled", backfill.trigger, after={"backfill": backfill.pk})


def _feed(backfill: Backfill, unfinished: int, now: datetime) -> bool:
    trigger = backfill.trigger
    if backfill.next_due_at is None:
        Backfill.objects.filter(pk=backfill.pk).update(state=BackfillState.FINISHED, finished_at=now)
        return True
    holds = Pause.objects.filter(Q(end=None) | Q(end__gt=now), trigger=None, start__lte=now)
    if any(pause.applies_to(trigger.pk, trigger.job_id, trigger.labels) for pause in holds):
        return False
    timing, free = Timing.of(**backfill.timing), backfill.concurrency - unfinished
    upcoming = timing.unbounded().instants(to_instant(backfill.next_due_at) - 1, to_instant(backfill.last_due_at))
    dues = list(islice(upcoming, free + _LOOK_AHEAD))
    plan = plan_due_times(trigger, timing, dues, backfill.reprocess)
    to_start = [position for position, action in enumerate(plan.actions) if action != Action.KEEP]
    entries = plan.entries(limit=to_start[free] if len(to_start) > free else len(dues))
    again = list(Run.objects.filter(pk__any=[entry.run_id for entry in entries if entry.action == Action.CLEAR]))
    if any(run.finished_at is None for run in again):  # An earlier backfill's run is still being cancelled.
        return False
    following = dues[len(entries)] if len(entries) < len(dues) else next(upcoming, None)
    Backfill.objects.filter(pk=backfill.pk).update(next_due_at=None if following is None else to_datetime(following))

    _create(backfill, [entry for entry in entries if entry.action == Action.RUN], to_micros(now))
    remember_results([run.pk for run in again])
    for run in again:
        run.backfill, run.trigger = backfill, trigger
        follow_trigger(run)
        run_again(run, set(run.revision.plan.steps), to_micros(now), downstream=backfill.downstream)
    return True


def _create(backfill: Backfill, entries: list[BackfillEntry], now: int) -> None:
    if not entries:
        return
    trigger, last = backfill.trigger, entries[-1].scheduled_for
    supersede_skips(trigger.pk, [to_instant(entry.scheduled_for) for entry in entries])
    if trigger.recorded_until is None or trigger.recorded_until < last:
        Trigger.objects.filter(pk=trigger.pk).update(recorded_until=last)
    labels, settings = to_json(trigger.labels), to_json(trigger.run_settings)
    runs = [
        NewRun(
            kind=RunKind.BACKFILL,
            job_id=trigger.job_id,
            trigger_id=trigger.pk,
            backfill_id=backfill.pk,
            revision_id=trigger.revision_id,
            plan_digest=trigger.revision.plan_digest,
            max_active_runs=trigger.job.max_active_runs,
            scheduled_for=to_micros(entry.scheduled_for),
            interval_start=to_micros(entry.interval_start),
            not_before=now,
            labels=labels,
            settings_text=settings,
            created_by=backfill.created_by,
        )
        for entry in entries
    ]
    create_runs(runs, now)
