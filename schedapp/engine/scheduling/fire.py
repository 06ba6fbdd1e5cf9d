"""Turns due times into runs and skips, and moves each trigger's cursor past them in the same transaction."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from schedapp.engine.execution.create import NewRun, create_runs
from schedapp.engine.execution.propagate import drop_unstarted, propagate
from schedapp.engine.operations.cancel import stop_runs
from schedapp.engine.scheduling.decide import ON_TIME_SECONDS, Due, PausedSpan, decide
from schedapp.engine.scheduling.overlap import (
    OVERLAP,
    REPLACED_REASON,
    SUPERSEDED,
    SUPERSEDED_REASON,
    Unfinished,
    inherit_waits,
    resolve_overlap,
    unfinished_runs,
    unserved_since,
)
from schedapp.engine.scheduling.skips import Skip, record_skips, without
from schedapp.engine.transactions import Lock, write_transaction
from schedapp.models import Pause, sql
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.pauses import paused_dues
from schedapp.models.plan import plan_for
from schedapp.models.rows import RunRow
from schedapp.models.timing import stored_timing

log = logging.getLogger(__name__)

BATCH = 250  # Triggers in one transaction: enough to share a commit, few enough that others get a turn.
_RECHECK_PAUSE = 5 * SECOND
_CURSOR = (
    *("next_due_at", "next_fire_at", "previous_due_at", "recorded_until"),
    *("fire_count", "skips_in_a_row", "catching_up"),
)


class _Trigger(NamedTuple):
    id: int
    job_id: int
    revision_id: int
    plan_digest: str
    max_active_runs: int | None
    schedule: str
    calendars: str
    anchor: int
    active: bool
    missed: str
    overlap: str
    max_late: int | None
    jitter: int
    labels: str
    run_settings: str
    next_due_at: int
    previous_due_at: int | None
    recorded_until: int | None
    fire_count: int
    skips_in_a_row: int


_SELECT = """SELECT t.id, t.job_id, t.revision_id,
        (SELECT plan_digest FROM schedapp_revision WHERE id = t.revision_id),
        (SELECT max_active_runs FROM schedapp_job WHERE id = t.job_id),
        s.definition, s.calendars, t.anchor, t.active, t.missed, t.overlap, t.max_late, t.jitter, t.labels,
        t.run_settings, t.next_due_at, t.previous_due_at, t.recorded_until, t.fire_count, t.skips_in_a_row
    FROM schedapp_trigger t CROSS JOIN schedapp_schedule s WHERE s.id = t.schedule_id AND """
_IS_DUE = "NOT t.catching_up AND t.next_fire_at <= ?"


def fire_due(now: datetime) -> None:
    """Fire one batch of the triggers that are due."""
    micros = to_micros(now)
    with write_transaction(idle_timeout=5, lock=Lock.FIRE):
        entangled = fire_independent(micros, BATCH)
    if entangled:
        with write_transaction(idle_timeout=5):
            _fire_among_runs(_load(f"t.id IN ? AND {_IS_DUE}", list(entangled), micros), _Firing(micros))


def fire_independent(now: int, most: int) -> set[int]:
    """Of so many due triggers, fire those that no other run bears on. Returns the rest."""
    triggers = _load(f"{_IS_DUE} ORDER BY t.next_fire_at LIMIT ?", now, most)
    entangled = _needs_full_lock(triggers)
    _Firing(now).fire([trigger for trigger in triggers if trigger.id not in entangled], {})
    return entangled


def count_due(now: int, most: int) -> int:
    statement = f"SELECT count(*) FROM (SELECT 1 FROM schedapp_trigger t WHERE {_IS_DUE} LIMIT ?) due"
    return int(sql.query(statement, now, most)[0][0])


def bring_up_to_date(trigger_ids: list[int], now: int, *, closing: bool) -> None:
    """Account for these triggers' due times so far, whether or not they are paused.

    `closing` is for just before a pause, an edit or a deletion: nothing is left over, and nothing late is started.
    """
    _fire_among_runs(_load("t.id IN ? AND t.next_due_at <= ?", trigger_ids, now), _Firing(now, closing))


def _load(condition: str, *parameters: object) -> list[_Trigger]:
    return list(map(_Trigger._make, sql.prepared(_SELECT + condition, *parameters)))


def _needs_full_lock(triggers: list[_Trigger]) -> set[int]:
    """Those whose fires depend on other runs, or may end a step on the spot. The rest can fire while workers write."""
    statement = "SELECT job_id FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL"
    busy = {job_id for (job_id,) in sql.prepared(statement, [trigger.job_id for trigger in triggers])}
    return {
        trigger.id
        for trigger in triggers
        if trigger.job_id in busy
        or trigger.max_active_runs
        or plan_for(trigger.plan_digest, trigger.revision_id).has_preconditions
    }


def _fire_among_runs(triggers: list[_Trigger], firing: "_Firing") -> None:
    if triggers:
        firing.fire(triggers, unfinished_runs([trigger.job_id for trigger in triggers]))


@dataclass
class _Firing:
    """Collects what a batch of triggers leads to, then writes it with one statement for each table."""

    now: int
    closing: bool = False
    runs: list[NewRun] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    cursors: list[tuple[object, ...]] = field(default_factory=list)
    superseded: list[int] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)

    def fire(self, triggers: list[_Trigger], unfinished: dict[int, list[Unfinished]]) -> None:
        if not triggers:
            return
        pauses = _pauses_of(triggers)
        for trigger in triggers:
            try:
                self._fire_one(trigger, unfinished.get(trigger.id, []), pauses.get(trigger.id, []))
            except (ValueError, TypeError, OverflowError) as error:
                log.error("Trigger %s was set aside: %s", trigger.id, error)
                problem = f"Its stored schedule cannot be read, so it does not fire: {error}"
                sql.update("schedapp_trigger", ("next_fire_at", "problem"), [(None, problem, trigger.id)])
        sql.update("schedapp_trigger", _CURSOR, self.cursors)
        record_skips(self.skips, self.now)
        unserved = unserved_since(self.superseded)
        drop_unstarted(self.superseded, "skipped", SUPERSEDED, SUPERSEDED_REASON, self.now)
        stop_runs(self.replaced, REPLACED_REASON, self.now)
        propagate(create_runs(self.runs, self.now), self.now)
        inherit_waits(unserved)

    def _fire_one(self, trigger: _Trigger, unfinished: list[Unfinished], pauses: list[PausedSpan]) -> None:
        timing = stored_timing(trigger.schedule, trigger.calendars, trigger.anchor)
        seen = self.now - trigger.jitter
        until, on_time_from = (self.now if self.closing else seen) // SECOND, -(-seen // SECOND) - ON_TIME_SECONDS
        missed, start = "skip" if self.closing else trigger.missed, trigger.next_due_at // SECOND
        # Catching up is one at a time: with a run unfinished, the cursor waits for its end.
        waits = bool(unfinished) and missed == "all" and (trigger.overlap == "wait" or start < on_time_from)
        fires_left = timing.spec.max_fires and max(timing.spec.max_fires - trigger.fire_count, 1)
        dues, cursor, used = decide(
            timing.table, start, start - 1 if waits else until, on_time_from, missed, fires_left, pauses
        )

        previous = (
            timing.interval_start(start) if trigger.previous_due_at is None else trigger.previous_due_at // SECOND
        )
        for due in dues:
            due.interval_start, previous = min(previous, due.first), due.last
        recorded_until = trigger.recorded_until or 0
        if dues and trigger.next_due_at <= recorded_until:
            taken = _already_recorded(trigger.id, dues)
            dues = [piece for due in dues for piece in without(timing.table, due, taken)]

        wait_from, replaces = None, False
        fires = [due for due in dues if not due.cause]
        if fires and (unfinished or len(fires) > 1):
            policy = "queue" if trigger.overlap == "wait" else trigger.overlap
            verdict = resolve_overlap(policy, fires, unfinished)
            wait_from, replaces = verdict.wait_from, verdict.replaces
            self.superseded += verdict.supersede
            self.replaced += verdict.cancel

        started, in_a_row = 0, trigger.skips_in_a_row
        for due in dues:
            if due.cause:
                in_a_row += due.cause == OVERLAP
                self.skips.append(Skip(trigger.job_id, trigger.id, trigger.revision_id, trigger.labels, timing, due))
            else:
                self._add_run(trigger, due, wait_from is not None and started >= wait_from)
                started, in_a_row = started + 1, in_a_row + 1 if replaces else 0

        next_due = None if cursor is None else cursor * SECOND
        next_fire = next_due + trigger.jitter if next_due is not None and trigger.active else None
        if next_fire and next_fire <= self.now and not used and not waits:
            next_fire = self.now + _RECHECK_PAUSE  # A catch-up that a maintenance pause holds.
        previous *= SECOND
        counts = (trigger.fire_count + used, in_a_row, waits)
        self.cursors.append((next_due, next_fire, previous, max(recorded_until, previous), *counts, trigger.id))

    def _add_run(self, trigger: _Trigger, due: Due, waits_its_turn: bool) -> None:
        scheduled_for = due.first * SECOND
        starts = scheduled_for + trigger.jitter
        expires_at = None if trigger.max_late is None else starts + trigger.max_late
        row = RunRow(
            *(0, trigger.job_id, trigger.id, None, "scheduled", scheduled_for, due.interval_start * SECOND),
            *(None, expires_at, False, trigger.run_settings, trigger.revision_id, trigger.plan_digest),
        )
        held = "overlap" if waits_its_turn else "limit" if trigger.max_active_runs else ""
        self.runs.append(NewRun(row, trigger.labels, held, starts))


def _already_recorded(trigger_id: int, dues: list[Due]) -> list[int]:
    """A backfill can get ahead of a lagging cursor, and a wrong clock can leave runs in the future."""
    rows = sql.query(
        """SELECT scheduled_for FROM schedapp_run
        WHERE trigger_id = ? AND on_schedule AND scheduled_for BETWEEN ? AND ? ORDER BY scheduled_for""",
        *(trigger_id, dues[0].first * SECOND, dues[-1].last * SECOND),
    )
    return [scheduled_for // SECOND for (scheduled_for,) in rows]


def _pauses_of(triggers: list[_Trigger]) -> dict[int, list[PausedSpan]]:
    found: dict[int, list[PausedSpan]] = defaultdict(list)
    earliest = min(trigger.next_due_at for trigger in triggers)
    relevant = sql.prepared(
        """SELECT id FROM (
            SELECT id, "end" FROM schedapp_pause WHERE trigger_id IN ? UNION ALL
            SELECT id, "end" FROM schedapp_pause WHERE trigger_id IS NULL AND (job_id IS NULL OR job_id IN ?)
        ) theirs WHERE "end" IS NULL OR "end" > ?""",
        *([trigger.id for trigger in triggers], [trigger.job_id for trigger in triggers], earliest),
    )
    if not relevant:
        return found
    by_id = {trigger.id: trigger for trigger in triggers}
    for pause in Pause.objects.in_bulk([key for (key,) in relevant]).values():
        for trigger in [by_id[pause.trigger_id]] if pause.trigger_id else triggers:
            if pause.applies_to(trigger.id, trigger.job_id, json.loads(trigger.labels) if pause.label else {}):
                first, last = paused_dues(pause, trigger.jitter // SECOND)
                found[trigger.id].append(PausedSpan(first, last, pause.cause, pause.reason))
    return found
