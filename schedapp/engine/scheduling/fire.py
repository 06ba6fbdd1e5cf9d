"""Turns due times into runs and skips, and moves each trigger's cursor past them in the same transaction."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from schedapp.engine.execution.create import NewRun
from schedapp.engine.execution.propagate import create_runs, drop_unstarted
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.scheduling.decide import Decision, Due, decide
from schedapp.engine.scheduling.overlap import REPLACED_REASON, SUPERSEDED_REASON, Backlog, backlogs, resolve_overlap
from schedapp.engine.scheduling.skips import Skip, record_skips, without
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Pause, Trigger, sql
from schedapp.models.enums import NEVER_REPORTED, WAS_DOWN, HeldBy, RunKind, RunState, SkipCause
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.pauses import as_span
from schedapp.models.plan import plan_for
from schedapp.models.queries import firing
from schedapp.models.queries.firing import DueTrigger
from schedapp.models.queries.pings import connected_jobs
from schedapp.models.timing import Timing, stored_timing
from schedapp.timetable.walk import ON_TIME_SECONDS, PausedSpan, Walk

log = logging.getLogger(__name__)

BATCH = 250  # Triggers in one transaction: enough to share a commit, few enough not to keep other writers waiting.
_RECHECK_PAUSE = 5 * SECOND


def fire_due(now: datetime) -> None:
    """Fire one batch of the triggers that are due."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5, lock=Lock.FIRE):
        triggers = firing.due_triggers(micros, BATCH)
        left_over = _needs_full_lock(triggers)
        _Batch(micros).fire([trigger for trigger in triggers if trigger.id not in left_over], {})
    if left_over:
        with write_transaction(idle_timeout=5):
            triggers = firing.due_among(list(left_over), micros)
            _Batch(micros).fire(triggers, backlogs(triggers))


def bring_up_to_date(trigger_ids: list[int], now: int, *, closing: bool = False) -> None:
    """Account for these triggers' due times so far, whether or not they are paused.

    `closing` is for just before a pause, an edit or a deletion: nothing is left over, and nothing late is started.
    """
    triggers = firing.with_unrecorded_due_times(trigger_ids, now)
    _Batch(now, closing).fire(triggers, backlogs(triggers))


def _needs_full_lock(triggers: list[DueTrigger]) -> set[int]:
    """Return the ids of triggers whose fires read other runs or may end a step. The rest fire while workers write."""
    busy = firing.jobs_with_unfinished_runs([trigger.job_id for trigger in triggers])
    return {
        trigger.id
        for trigger in triggers
        if trigger.job_id in busy
        or trigger.max_active_runs
        or plan_for(trigger.plan_digest, trigger.revision_id).has_preconditions
    }


@dataclass
class _Batch:
    """Collects what firing some triggers leads to, then writes it with one statement for each table."""

    now: int
    closing: bool = False
    runs: list[NewRun] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    cursors: list[sql.Row] = field(default_factory=list)
    superseded: list[int] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)
    connected: set[int] = field(default_factory=set)  # The external jobs that have ever reported.

    def fire(self, triggers: list[DueTrigger], backlog_by_trigger: dict[int, Backlog]) -> None:
        if not triggers:
            return
        pauses = _pauses_of(triggers)
        self.connected = connected_jobs([trigger.job_id for trigger in triggers if _is_external(trigger)])
        for trigger in triggers:
            try:
                self._fire_one(trigger, backlog_by_trigger.get(trigger.id), pauses.get(trigger.id, []))
            except (ValueError, TypeError, OverflowError) as error:
                log.error("Trigger %s was set aside: %s", trigger.id, error)
                problem = f"Its stored schedule cannot be read, so it does not fire: {error}"
                Trigger.objects.filter(pk=trigger.id).update(next_fire_at=None, problem=problem)
        sql.update_rows("schedapp_trigger", self.cursors)
        record_skips(self.skips, self.now)
        unserved_since = firing.unserved_since(self.superseded)
        drop_unstarted(self.superseded, RunState.SKIPPED, SkipCause.SUPERSEDED, SUPERSEDED_REASON, self.now)
        stop_runs(self.replaced, REPLACED_REASON, self.now, SkipCause.REPLACED)
        create_runs(self.runs, self.now)
        firing.pass_on_unserved_since(unserved_since)

    def _fire_one(self, trigger: DueTrigger, backlog: Backlog | None, pauses: list[PausedSpan]) -> None:
        timing = stored_timing(trigger.schedule, trigger.calendars, trigger.anchor)
        if not timing.spec.has_clock:
            raise ValueError("it does not say when")
        if is_external := _is_external(trigger):
            trigger, backlog = trigger._replace(missed="skip", overlap="allow", max_late=None), None
        walk = timing.walk(trigger.next_due_at // SECOND, trigger.fire_count, trigger.jitter // SECOND, pauses)
        decision = self._decide(trigger, walk, backlog)
        dues, next_due, fires_used = decision or Decision([], walk.next_due, 0)
        if is_external:
            _excuse_silence(dues, is_connected=trigger.job_id in self.connected)
        previous_due_at = _set_intervals(trigger, timing, dues)
        skips_in_a_row = self._add_runs_and_skips(trigger, timing, _unrecorded(trigger, timing, dues), backlog)

        next_due_at = None if next_due is None else next_due * SECOND
        next_fire_at = next_due_at + trigger.jitter if next_due_at is not None and trigger.active else None
        if next_fire_at and next_fire_at <= self.now and decision and not fires_used:
            next_fire_at = self.now + _RECHECK_PAUSE  # A catch-up that a maintenance pause holds.
        self.cursors.append(
            {
                "id": trigger.id,
                "next_due_at": next_due_at,
                "next_fire_at": next_fire_at,
                "previous_due_at": previous_due_at,
                "recorded_until": max(trigger.recorded_until or 0, previous_due_at),
                "fire_count": trigger.fire_count + fires_used,
                "skips_in_a_row": skips_in_a_row,
                "catching_up": decision is None,
            }
        )

    def _decide(self, trigger: DueTrigger, walk: Walk, backlog: Backlog | None) -> Decision | None:
        """Return None if the trigger is catching up, one run at a time, and must wait for its last run to end."""
        due_by = self.now - trigger.jitter  # A fire that was due by then has reached its start.
        on_time_from = -(-due_by // SECOND) - ON_TIME_SECONDS
        if self.closing:
            return decide(walk, self.now // SECOND, on_time_from, missed="skip")
        if backlog and trigger.missed == "all" and (trigger.overlap == "wait" or walk.cursor < on_time_from):
            return None
        return decide(walk, due_by // SECOND, on_time_from, trigger.missed)

    def _add_runs_and_skips(self, trigger: DueTrigger, timing: Timing, dues: list[Due], backlog: Backlog | None) -> int:
        """Apply the overlap policy, and return the trigger's new `skips_in_a_row`."""
        verdict = resolve_overlap(trigger.overlap, [due for due in dues if not due.cause], backlog)
        self.superseded += verdict.supersede
        self.replaced += verdict.cancel
        started, skips_in_a_row = 0, trigger.skips_in_a_row
        for due in dues:
            if due.cause:
                self.skips.append(Skip(trigger, timing, due))
                if due.cause == SkipCause.OVERLAP:
                    skips_in_a_row += 1
            else:
                waits = verdict.wait_from is not None and started >= verdict.wait_from
                self.runs.append(_run_for(trigger, timing, due, waits_for_overlap=waits))
                started += 1
                skips_in_a_row = skips_in_a_row + 1 if verdict.replaces else 0
        return skips_in_a_row


def _is_external(trigger: DueTrigger) -> bool:
    return plan_for(trigger.plan_digest, trigger.revision_id).is_external


def _excuse_silence(dues: list[Due], *, is_connected: bool) -> None:
    """No report is expected before an external job's first, nor of a due time that passed while schedapp was down."""
    for due in dues:
        if not is_connected and due.cause in ("", SkipCause.LATE):
            due.cause, due.reason = SkipCause.NOT_CONNECTED, NEVER_REPORTED
        elif due.cause == SkipCause.LATE:
            due.cause, due.reason = SkipCause.UNKNOWN, WAS_DOWN


def _run_for(trigger: DueTrigger, timing: Timing, due: Due, *, waits_for_overlap: bool) -> NewRun:
    # The system that runs an external job may start it anywhere within the jitter, so its grace begins after that.
    delay = round(timing.spec.jitter * SECOND) if timing.spec.jitter and _is_external(trigger) else trigger.jitter
    return NewRun(
        kind=RunKind.SCHEDULED,
        job_id=trigger.job_id,
        trigger_id=trigger.id,
        revision_id=trigger.revision_id,
        plan_digest=trigger.plan_digest,
        max_active_runs=trigger.max_active_runs,
        scheduled_for=due.first * SECOND,
        interval_start=due.interval_start * SECOND,
        not_before=due.first * SECOND + delay,
        max_late=trigger.max_late,
        held=HeldBy.OVERLAP if waits_for_overlap else "",
        labels=trigger.labels,
        settings_text=trigger.run_settings,
    )


def _set_intervals(trigger: DueTrigger, timing: Timing, dues: list[Due]) -> int:
    """Start each due time's interval at the due time before it, and return the trigger's new `previous_due_at`."""
    if trigger.previous_due_at is None:
        previous = timing.interval_start(trigger.next_due_at // SECOND)
    else:
        previous = trigger.previous_due_at // SECOND
    for due in dues:
        due.interval_start = min(previous, due.first)
        previous = due.last
    return previous * SECOND


def _unrecorded(trigger: DueTrigger, timing: Timing, dues: list[Due]) -> list[Due]:
    """Leave out due times that have a run: a backfill can get ahead of the cursor, and so can a wrong clock."""
    if not dues or trigger.next_due_at > (trigger.recorded_until or 0):
        return dues
    recorded = firing.recorded_due_times(trigger.id, dues[0].first * SECOND, dues[-1].last * SECOND)
    taken = [micros // SECOND for micros in recorded]
    return [piece for due in dues for piece in without(timing.table, due, taken)]


def _pauses_of(triggers: list[DueTrigger]) -> dict[int, list[PausedSpan]]:
    by_id = {trigger.id: trigger for trigger in triggers}
    earliest = min(trigger.next_due_at for trigger in triggers)
    found: dict[int, list[PausedSpan]] = defaultdict(list)
    if pause_ids := firing.ids_of_pauses(list(by_id), [trigger.job_id for trigger in triggers], earliest):
        for pause in Pause.objects.in_bulk(pause_ids).values():
            for trigger in [by_id[pause.trigger_id]] if pause.trigger_id else triggers:
                if pause.applies_to(trigger.id, trigger.job_id, json.loads(trigger.labels) if pause.label else {}):
                    found[trigger.id].append(as_span(pause, trigger.jitter // SECOND))
    return found
