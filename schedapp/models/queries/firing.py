"""The scheduler's statements for firing triggers. Times are microseconds."""

from typing import NamedTuple

from schedapp.models import sql
from schedapp.spec.trigger import Missed, OverlapInForce


class DueTrigger(NamedTuple):
    id: int
    job_id: int
    revision_id: int
    plan_digest: str
    max_active_runs: int | None
    schedule: str
    calendars: str
    anchor: int
    active: bool
    missed: Missed
    overlap: OverlapInForce
    max_late: int | None
    jitter: int
    labels: str
    run_settings: str
    next_due_at: int
    previous_due_at: int | None
    recorded_until: int | None
    fire_count: int
    skips_in_a_row: int


class NextTimes(NamedTuple):
    """The earliest time at which the scheduler has something of each kind to do."""

    edit: int | None  # For its first five seconds, a pending edit is left to the process that asked for it.
    resume: int | None
    fire: int | None
    delayed: int | None
    release: int | None
    expire: int | None
    time_out: int | None


class UnfinishedRun(NamedTuple):
    id: int
    trigger_id: int
    job_id: int
    held: str
    cancelling: bool
    has_started: bool
    needs_only_a_worker: bool


class LatestSkip(NamedTuple):
    id: int
    trigger_id: int
    due_times: int
    interval_end: int
    reason: str
    settings: str


_UNFINISHED = "r.state IN ('queued', 'running')"  # As the index `run_overlapping` has it.
_IS_DUE = "NOT t.catching_up AND t.next_fire_at <= ?"
_TRIGGERS = """SELECT t.id, t.job_id, t.revision_id,
        (SELECT plan_digest FROM schedapp_revision WHERE id = t.revision_id),
        (SELECT max_active_runs FROM schedapp_job WHERE id = t.job_id),
        s.definition, s.calendars, t.anchor, t.active, t.missed, t.overlap, t.max_late, t.jitter, t.labels,
        t.run_settings, t.next_due_at, t.previous_due_at, t.recorded_until, t.fire_count, t.skips_in_a_row
    FROM schedapp_trigger t CROSS JOIN schedapp_schedule s WHERE s.id = t.schedule_id AND """


def next_times() -> NextTimes:
    statement = """SELECT
        (SELECT asked_at FROM schedapp_pendingedit ORDER BY 1 LIMIT 1) + 5000000,
        (SELECT resume_at FROM schedapp_trigger WHERE resume_at IS NOT NULL ORDER BY 1 LIMIT 1),
        (SELECT next_fire_at FROM schedapp_trigger
            WHERE next_fire_at IS NOT NULL AND NOT catching_up ORDER BY 1 LIMIT 1),
        (SELECT scheduled_for FROM schedapp_run WHERE held = 'time' ORDER BY 1 LIMIT 1),
        (SELECT not_before FROM schedapp_attempt WHERE not_before IS NOT NULL AND state = 'waiting' ORDER BY 1 LIMIT 1),
        (SELECT expires_at FROM schedapp_run WHERE expires_at IS NOT NULL ORDER BY 1 LIMIT 1) + 1,
        (SELECT times_out_at FROM schedapp_run WHERE times_out_at IS NOT NULL ORDER BY 1 LIMIT 1)"""
    return NextTimes._make(sql.query(statement)[0])


def due_triggers(now: int, most: int) -> list[DueTrigger]:
    return _triggers(f"{_IS_DUE} ORDER BY t.next_fire_at LIMIT ?", now, most)


def due_among(trigger_ids: list[int], now: int) -> list[DueTrigger]:
    return _triggers(f"t.id IN ? AND {_IS_DUE}", trigger_ids, now)


def with_unrecorded_due_times(trigger_ids: list[int], now: int) -> list[DueTrigger]:
    """Unlike `due_among`, this finds triggers that are paused, catching up or waiting out their jitter."""
    return _triggers("t.id IN ? AND t.next_due_at <= ?", trigger_ids, now)


def clocked_triggers(job_id: int) -> list[DueTrigger]:
    """Return the job's triggers that have a schedule and have been activated, whether or not they are paused."""
    return _triggers(
        "t.job_id = ? AND t.deleted_at IS NULL AND t.anchor IS NOT NULL AND t.automation = 'schedule'", job_id
    )


def _triggers(condition: str, *parameters: object) -> list[DueTrigger]:
    return list(map(DueTrigger._make, sql.prepared(_TRIGGERS + condition, *parameters)))


def jobs_with_unfinished_runs(job_ids: list[int]) -> set[int]:
    statement = """SELECT j.id FROM schedapp_job j WHERE j.id IN ? AND (
        SELECT 1 FROM schedapp_run WHERE job_id = j.id AND finished_at IS NULL AND held < 'time' LIMIT 1
    ) IS NOT NULL"""
    return {job_id for (job_id,) in sql.prepared(statement, job_ids)}


def unfinished_runs(trigger_ids: list[int]) -> list[UnfinishedRun]:
    """Return the triggers' scheduled runs that have not finished, oldest first."""
    statement = f"""SELECT r.id, r.trigger_id, r.job_id, r.held, r.cancelling, r.started_at IS NOT NULL,
            r.started_at IS NULL AND r.held = '' AND NOT EXISTS (
                SELECT 1 FROM schedapp_attempt a WHERE a.run_id = r.id AND (a.state <> 'queued' OR a.number > 1)
            )
        FROM schedapp_run r WHERE r.trigger_id IN ? AND {_UNFINISHED} AND r.kind = 'scheduled'"""
    return sorted(map(UnfinishedRun._make, sql.query(statement, trigger_ids)))


def backfilling_jobs(job_ids: list[int]) -> set[int]:
    """Return those of these jobs that have an unfinished backfill run."""
    statement = f"""SELECT t.job_id FROM schedapp_backfill b CROSS JOIN schedapp_trigger t
        WHERE t.id = b.trigger_id AND t.job_id + 0 IN ?
            AND (SELECT 1 FROM schedapp_run r WHERE r.backfill_id = b.id AND {_UNFINISHED} LIMIT 1) IS NOT NULL"""
    return {job_id for (job_id,) in sql.query(statement, job_ids)}


def ids_of_pauses(trigger_ids: list[int], job_ids: list[int], ending_after: int) -> list[int]:
    """Return the ids of these triggers' and jobs' pauses, and of every maintenance pause."""
    statement = """SELECT id FROM (
            SELECT id, "end" FROM schedapp_pause WHERE trigger_id IN ? UNION ALL
            SELECT id, "end" FROM schedapp_pause WHERE trigger_id IS NULL AND (job_id IS NULL OR job_id IN ?)
        ) theirs WHERE "end" IS NULL OR "end" > ?"""
    return [key for (key,) in sql.prepared(statement, trigger_ids, job_ids, ending_after)]


def recorded_due_times(trigger_id: int, first: int, last: int) -> list[int]:
    statement = """SELECT scheduled_for FROM schedapp_run
        WHERE trigger_id = ? AND on_schedule AND scheduled_for BETWEEN ? AND ? ORDER BY scheduled_for"""
    return [due for (due,) in sql.query(statement, trigger_id, first, last)]


def latest_skips(trigger_ids: list[int]) -> dict[int, LatestSkip]:
    statement = """SELECT id, trigger_id, count, interval_end, reason, settings FROM schedapp_run WHERE id IN (
        SELECT (SELECT s.id FROM schedapp_run s WHERE s.trigger_id = t.id AND s.kind = 'skip'
                ORDER BY s.scheduled_for DESC LIMIT 1)
        FROM schedapp_trigger t WHERE t.id IN ?)"""
    return {skip.trigger_id: skip for skip in map(LatestSkip._make, sql.query(statement, trigger_ids))}


def unserved_since(run_ids: list[int]) -> dict[int, int]:
    """Return, for each trigger of these runs, the time since which none of its runs has been given a worker."""
    if not run_ids:
        return {}
    statement = """SELECT trigger_id, coalesce(
            unserved_since, (SELECT min(not_before) FROM schedapp_attempt WHERE run_id = r.id)
        ) AS since FROM schedapp_run r WHERE id IN ? ORDER BY since DESC"""
    return dict(sql.query(statement, run_ids))  # Each trigger's earliest comes last, and so is kept.


def pass_on_unserved_since(since_by_trigger: dict[int, int]) -> None:
    """Give each trigger's next run the wait of those that were superseded, or no run would live to be late.

    A run that now waits for its window or for another run takes none: it is not a worker that it lacks.
    """
    if not since_by_trigger:
        return
    # The `+ 0` rules out an index that would lead through finished runs.
    statement = f"""SELECT t.id, (
            SELECT min(r.id + 0) FROM schedapp_run r
            WHERE r.trigger_id = t.id AND {_UNFINISHED} AND r.kind = 'scheduled' AND r.started_at IS NULL
                AND coalesce((SELECT max(waits_for) FROM schedapp_attempt WHERE run_id = r.id), '') = ''
        ) FROM schedapp_trigger t WHERE t.id IN ?"""
    next_runs = sql.query(statement, list(since_by_trigger))
    rows = [{"id": run_id, "unserved_since": since_by_trigger[key]} for key, run_id in next_runs if run_id]
    sql.update_rows("schedapp_run", rows)
