"""Turns an event into one run of its trigger, or into a record of why it got none."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from schedapp.engine.execution.create import NewRun, insert_runs
from schedapp.engine.execution.enqueue import FinishedStep
from schedapp.engine.operations.run_settings import new_settings
from schedapp.models import Pause, Run, Trigger
from schedapp.models.compiled import compiled
from schedapp.models.enums import HeldBy, PauseCause, RunKind, RunState, SkipCause
from schedapp.models.fields import from_micros, to_json, to_micros
from schedapp.models.pauses import JUST_AFTER
from schedapp.models.queries import events as queries
from schedapp.models.queries.firing import ids_of_pauses
from schedapp.models.rows import RunRow
from schedapp.models.trigger_status import has_ended
from schedapp.spec.problems import InvalidInput

MOST_UNFINISHED = 1000  # A job's runs from events, past which webhooks and files must wait.


@dataclass(frozen=True)
class Occurrence:
    """An event, as its trigger gets it. `Event` is the audit log's entry."""

    started_by: str  # To follow the words "Started by".
    inputs: dict[str, Any] = field(default_factory=dict)  # JSON values, which are laid over the trigger's.
    key: str | None = None  # While the trigger has a run with this key, the event is a repeat.
    follows: RunRow | None = None  # The run whose due time and interval it takes. Unset, both are now.
    # By job name, the id of the attempt whose output its steps get; or, for a job of several steps, one for each.
    upstream: dict[str, Any] = field(default_factory=dict)


def event_triggers(trigger_ids: list[int]) -> dict[int, Trigger]:
    triggers = _live_triggers(trigger_ids)
    for trigger in triggers:
        trigger.revision.job = trigger.job
    return {trigger.pk: trigger for trigger in triggers}


@compiled
def _live_triggers(trigger_ids: list[int]) -> QuerySet[Trigger]:
    return Trigger.objects.live().select_related("job", "schedule", "revision").filter(pk__any=trigger_ids)


def insert_events(
    events: dict[Trigger, Occurrence], now: datetime, fault: str = ""
) -> tuple[dict[int, int], list[FinishedStep]]:
    """Return the id of each trigger's run or record, and the steps that ended at once, for the caller to propagate.

    A maintenance pause makes the run wait: unlike a due time, an event will not come round again. Given the
    `fault` that stopped an earlier try, it makes only records.
    """
    made = {trigger.pk: _run_or_record(trigger, event, now, fault) for trigger, event in events.items()}
    runs = [each for each in made.values() if isinstance(each, NewRun)]
    queries.count_fire([run.trigger_id for run in runs])
    ended = insert_runs(runs, to_micros(now))
    return {trigger_id: each.id for trigger_id, each in made.items()}, ended


def run_key(trigger: Trigger, event: Occurrence) -> str | None:
    return None if event.key is None else f"event:{trigger.pk}:{event.key}"


def _run_or_record(trigger: Trigger, event: Occurrence, now: datetime, fault: str) -> NewRun | Run:
    """Return a run to insert, or else a record, which is saved already."""
    refusal = (SkipCause.FAULT, f"No run could be made, because of {fault}.") if fault else refusal_of(trigger, now)
    settings = trigger.run_settings | {"inputs": trigger.run_settings.get("inputs", {}) | event.inputs}
    try:
        settings = new_settings(trigger.job, trigger, event.inputs) if event.inputs else settings
    except InvalidInput as error:
        refusal = refusal or (SkipCause.UNFIT, f"Its inputs do not fit the job: {error}")
    own: dict[str, Any] = {"given": list(event.inputs), "upstream": event.upstream}
    due = start = to_micros(now)
    if earlier := event.follows:
        due, start = earlier.scheduled_for, earlier.interval_start
        own |= {"inherited": earlier.date_zone, "from_schedule": earlier.is_from_schedule}
    settings |= {name: value for name, value in own.items() if value}
    common: dict[str, Any] = {
        "kind": RunKind.EVENT,
        "job_id": trigger.job_id,
        "trigger_id": trigger.pk,
        "revision_id": trigger.revision_id,
        "created_by": event.started_by,
        "key": run_key(trigger, event),
    }
    if refusal:
        times = {
            "scheduled_for": from_micros(due),
            "interval_start": from_micros(start),
            "interval_end": from_micros(due),
        }
        ending = {"state": RunState.SKIPPED, "cause": refusal[0], "reason": refusal[1], "finished_at": now}
        return Run.objects.create(**common, **times, **ending, queued_at=now, labels=trigger.labels, settings=settings)
    return NewRun(
        **common,
        plan_digest=trigger.revision.plan_digest,
        max_active_runs=trigger.job.max_active_runs,
        scheduled_for=due,
        interval_start=start,
        not_before=to_micros(now),
        max_late=trigger.max_late,
        held="" if trigger.overlap == "allow" else HeldBy.OVERLAP,  # Admitted at once, if it is first in line.
        labels=to_json(trigger.labels),
        settings_text=to_json(settings),
    )


def room_for_events(trigger: Trigger) -> int:
    """Return how many more its job may queue. Admitting each run reads them all, under the write lock."""
    return max(MOST_UNFINISHED - queries.unfinished_runs(trigger.job_id), 0)


def refusal_of(trigger: Trigger, now: datetime) -> tuple[str, str] | None:
    """Return the cause and the reason, if the trigger takes no event now."""
    if trigger.anchor is None:
        return PauseCause.PAUSED, "The trigger had not been activated."
    if ids := ids_of_pauses([trigger.pk], [trigger.job_id], to_micros(now + JUST_AFTER)):
        pauses = Pause.objects.filter(pk__any=ids, cause__in=[PauseCause.PAUSED, PauseCause.SUSPENDED])
        if pause := pauses.order_by("start").first():
            return pause.cause, pause.reason
    if has_ended(trigger):
        return SkipCause.ENDED, "The trigger had used up its max_fires."
    return None
