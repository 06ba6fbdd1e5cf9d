"""When work is late: it has waited `late_after` to start, and not by design."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from schedapp.models import Run, sql
from schedapp.models.attempt import queued_lanes
from schedapp.models.dependencies import AWAITED_KEY_SQL, split_awaited_key
from schedapp.models.fields import SECOND, to_micros
from schedapp.models.plan import Plan, plan_for
from schedapp.reports.health.stalls.maintenance import TIMED_RUN, MaintenanceClock, TimedRun
from schedapp.reports.health.stalls.stall import RulesByJob, Stall, past_their_limits
from schedapp.reports.health.status import Fleet
from schedapp.spec.alerts import LATE_AFTER, AlertSpec
from schedapp.timetable.durations import format_duration

# Two runs that wait for each other both look as if they will get there.
_LONGEST_WAIT_FOR = 24 * 3600 * SECOND

# What is kept waiting: the run's start, one of its later steps, or the trigger's next due time.
Waiter = Literal["run", "step", "next_due"]


@dataclass(slots=True)
class Delay(Stall):
    seconds: float
    waiter: Waiter = "run"
    is_expected: bool = False  # It waits for another run that is on its way, so only a job's own limit applies.

    def judge(self, rule: AlertSpec) -> float | None:
        applies = not self.is_expected or "late_after" in rule.model_fields_set
        return self.seconds if applies and self.seconds > rule.late_after else None

    def describe(self, seconds: float, now: datetime) -> str:
        length = format_duration(round(seconds))
        if self.waiter == "next_due":
            return f"The next due time has waited {length} for this run to end."
        if self.waiter == "step":
            return f"A step has waited {length} to start."
        return f"It has not started after {length}."


@dataclass(slots=True)
class _Row(TimedRun):
    has_started: bool
    since: int


_Found = tuple[_Row, Waiter, bool]
_RUN = f"{TIMED_RUN}, r.started_at IS NOT NULL AS has_started"
_DIGEST = "(SELECT plan_digest FROM schedapp_revision WHERE id = {0}.revision_id) AS digest, {0}.revision_id"
_OVERDUE = "r.finished_at IS NULL AND coalesce(r.unserved_since, r.scheduled_for) < ?"
# One run speaks for all of its trigger's that are behind it.
_OLDEST = """SELECT * FROM (
    SELECT waits.*, row_number() OVER (PARTITION BY job_id, trigger_id, requested_at IS NULL ORDER BY since, id) AS rank
    FROM ({}) waits WHERE since < ?
) ranked WHERE rank = 1"""

_QUEUED_SINCE = """(
    SELECT min(CASE WHEN a.number = 1 AND r.started_at IS NULL THEN coalesce(r.unserved_since, a.not_before)
        ELSE a.not_before END)
    FROM schedapp_attempt a WHERE a.run_id = r.id AND a.state || '' = 'queued' AND {}
)"""  # The `|| ''` keeps PostgreSQL from reading the whole queue's index for each run.
_UNSERVED = _OLDEST.format(
    f"SELECT {_RUN}, {_QUEUED_SINCE.format('a.lane IN ?')} AS since FROM schedapp_run r WHERE {_OVERDUE}"
)
# A backfill gives way by design, and the steps of a wide run take turns for as long as any of them is moving.
_CROWDED_OUT = _OLDEST.format(
    f"""SELECT {_RUN}, {_QUEUED_SINCE.format("true")} AS since FROM schedapp_run r
    WHERE {_OVERDUE} AND r.backfill_id IS NULL AND (r.started_at IS NULL OR (
        SELECT max(CASE WHEN token IS NOT NULL AND checks = 0 THEN ? ELSE coalesce(finished_at, 0) END)
        FROM schedapp_attempt WHERE run_id = r.id
    ) < ?)"""
)
# A held run that has attempts was cleared, long after its due time and on purpose.
_HELD = _OLDEST.format(
    f"""SELECT {_RUN}, coalesce(r.unserved_since, r.scheduled_for + coalesce(
        (SELECT jitter FROM schedapp_trigger WHERE id = r.trigger_id AND r.on_schedule), 0
    )) AS since, {_DIGEST.format("r")} FROM schedapp_run r
    WHERE {_OVERDUE} AND r.held > '' AND r.backfill_id IS NULL
        AND (SELECT 1 FROM schedapp_attempt WHERE run_id = r.id LIMIT 1) IS NULL"""
)
# Each `+ 0` keeps the planner on the index of unfinished runs, and out of the trigger's history.
_CATCHING_UP = f"""SELECT {_RUN}, t.next_fire_at, {_DIGEST.format("r")}
    FROM schedapp_trigger t CROSS JOIN schedapp_run r WHERE t.catching_up AND t.next_fire_at < ? AND r.id = (
        SELECT min(id + 0) FROM schedapp_run
        WHERE job_id = t.job_id AND finished_at IS NULL AND trigger_id + 0 = t.id AND kind = 'scheduled'
    )"""
_AWAITING = f"""SELECT {_RUN}, a.queued_at, a.waits_for, a.awaits, a.not_before IS NOT NULL,
        a.awaits IN (SELECT {AWAITED_KEY_SQL} FROM schedapp_run WHERE finished_at IS NULL)
    FROM schedapp_attempt a CROSS JOIN schedapp_run r
    WHERE a.awaits IS NOT NULL AND a.queued_at < ? AND r.id = a.run_id"""
_WIDTH = len(fields(_Row))


def late_runs(fleet: Fleet, rules: RulesByJob) -> list[tuple[Stall, float]]:
    """Return the oldest late run of each trigger, and of each job's runs without one."""
    return past_their_limits(delays(fleet, rules), "late", rules)


def delays(fleet: Fleet, rules: RulesByJob) -> list[Delay]:
    """Return the waits of unfinished runs that are old enough for some rule to object to."""
    micros = to_micros(fleet.now)
    shortest = min([LATE_AFTER, *(rule.late_after for own in rules.values() for rule in own)])
    before = micros - round(shortest * SECOND)
    found = [*_for_a_worker(fleet, before), *_for_their_turn(before), *_for_another_run(micros, before)]
    if not found:
        return []
    clock = MaintenanceClock(min(row.since for row, _, _ in found), micros)
    return [
        Delay(
            run_id=row.run_id,
            job_id=row.job_id,
            trigger_id=row.trigger_id,
            since=row.since,
            seconds=clock.seconds_since(row.since, row),
            waiter=waiter,
            is_expected=is_expected,
        )
        for row, waiter, is_expected in found
    ]


def _for_a_worker(fleet: Fleet, before: int) -> Iterator[_Found]:
    lanes = queued_lanes()
    unserved = [lane for lane in lanes if not fleet.serving(lane)]
    rows = sql.query(_UNSERVED, unserved, before, before) if unserved else []
    if len(unserved) < len(lanes):
        rows += sql.query(_CROWDED_OUT, before, to_micros(fleet.now), before, before)
    for values in rows:
        row = _Row(*values[:_WIDTH])
        yield row, "step" if row.has_started else "run", False


def _for_their_turn(before: int) -> Iterator[_Found]:
    """Runs held by `overlap` or `max_active_runs`, and due times that `missed: all` keeps behind an unfinished run."""
    waiting: dict[Waiter, list[Any]] = {
        "run": sql.query(_HELD, before, before),
        "next_due": sql.query(_CATCHING_UP, before),
    }
    for waiter, rows in waiting.items():
        for values in rows:
            plan = plan_for(values[_WIDTH], values[_WIDTH + 1])
            if not all(step.window for step in plan.roots):
                yield _Row(*values[:_WIDTH]), waiter, _starts_by_waiting(plan)


def _for_another_run(now: int, before: int) -> Iterator[_Found]:
    """A wait is expected while the other run is unfinished, or a trigger has yet to reach its due time."""
    keys = sql.query("SELECT awaits FROM schedapp_attempt WHERE awaits IS NOT NULL AND queued_at < ?", before)
    if not keys:
        return
    # The cursors are read first. A run that fires in between is then seen in both reads, instead of in neither.
    cursors = dict(
        sql.query(
            """SELECT job_id, min(next_due_at) FROM schedapp_trigger
            WHERE job_id IN ? AND next_fire_at IS NOT NULL GROUP BY job_id""",
            list({split_awaited_key(key)[0] for (key,) in keys}),
        )
    )
    for *values, waits_for, key, has_timeout, is_unfinished in sql.query(_AWAITING, before):
        row, (job_id, due) = _Row(*values), split_awaited_key(key)
        is_expected = bool(is_unfinished)
        if waits_for == "run":
            is_endless = not has_timeout and now - max(row.since, due) > _LONGEST_WAIT_FOR
            is_expected = (is_expected or cursors.get(job_id, due + 1) <= due) and not is_endless
        if not (is_expected and row.has_started):
            yield row, "step" if row.has_started else "run", is_expected


def _starts_by_waiting(plan: Plan) -> bool:
    return any(step.wait_for or step.depends_on_past for step in plan.roots)


def delays_before_start(run: Run, rules: list[AlertSpec]) -> list[Delay]:
    """Return how long a run that has started was kept waiting, measured as it was while it waited."""
    if run.started_at is None or run.kind == "backfill":
        return []
    started = to_micros(run.started_at)
    jitter = run.trigger.jitter if run.trigger and run.on_schedule else 0
    due = to_micros(run.unserved_since) if run.unserved_since else to_micros(run.scheduled_for) + jitter
    if all(started - due <= rule.late_after * SECOND for rule in rules):
        return []
    plan = run.revision.plan
    attempts = list(run.attempts.values_list("number", "retries_used", "started_at", "not_before"))
    was_cleared = any(number > 1 and not retries_used for number, retries_used, _, _ in attempts)
    ready = min((to_micros(at) for _, _, began, at in attempts if at and began == run.started_at), default=started)
    if was_cleared or (plan.has_preconditions and not run.unserved_since):
        waits = [(ready, False), *([(due, True)] if _starts_by_waiting(plan) and not was_cleared else [])]
    else:
        waits = [(due, False)]
    clock = MaintenanceClock(min(due, ready), started)
    return [
        Delay(
            *(run.pk, run.job_id, run.trigger_id, since),
            seconds=clock.seconds_since(since, TimedRun.of(run)),
            is_expected=is_expected,
        )
        for since, is_expected in waits
    ]
