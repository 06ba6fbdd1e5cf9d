"""Reads and writes daily summaries, and the ended runs that they are made from."""

from collections.abc import Iterable
from typing import NamedTuple

from schedapp.models import Setting, sql
from schedapp.models.enums import RunState
from schedapp.models.summary import SUMMARISED_UNTIL, Histogram, Summary, day_of

Position = tuple[int, int]  # A run's finishing time and id.
_TABLE = "schedapp_dailysummary"
_MOST_UNSUMMARISED = 1000  # Enough for a job that runs every second, while a scheduler keeps up.


class EndedRun(NamedTuple):
    finished_at: int
    id: int
    job_id: int
    revision: int
    state: str
    worked: int | None
    lateness: int | None
    peak_memory: int | None


# A mark says nothing of how long the work takes, and a backfill or a run by hand is not due when it says.
_ENDED = """SELECT r.finished_at, r.id, r.job_id, (SELECT number FROM schedapp_revision WHERE id = r.revision_id),
    r.state, CASE WHEN r.marked_at IS NULL THEN r.worked END,
    CASE WHEN r.requeued_at IS NULL THEN r.started_at - CASE WHEN r.kind = 'scheduled'
        THEN r.scheduled_for + (SELECT jitter FROM schedapp_trigger WHERE id = r.trigger_id)
        WHEN r.kind IN ('event', 'task') THEN
            CASE WHEN r.queued_at > r.scheduled_for THEN r.queued_at ELSE r.scheduled_for END END END,
    (SELECT max(peak_memory) FROM schedapp_attempt WHERE run_id = r.id)"""
_IS_AFTER = "r.finished_at >= ? AND (r.finished_at > ? OR r.id > ?)"


def summarised_until() -> Position:
    finished_at, run_id = Setting.read(SUMMARISED_UNTIL, (0, 0))
    return finished_at, run_id


def runs_ended(after: Position, before: int, limit: int, *, since: int) -> list[EndedRun]:
    """Return the next runs in order of position, of those that ended from `since` up to `before`."""
    after = max(after, (since, 0))
    statement = f"""{_ENDED} FROM schedapp_run r WHERE {_IS_AFTER} AND r.finished_at < ?
        ORDER BY r.finished_at, r.id LIMIT ?"""
    return list(map(EndedRun._make, sql.query(statement, after[0], *after, before, limit)))


def latest_runs_ended(job_id: int, after: Position) -> list[EndedRun]:
    """Look only at the job's latest runs, since other jobs may have any number that are not yet summarised."""
    statement = f"""{_ENDED} FROM (
        SELECT finished_at, id, job_id, trigger_id, revision_id, kind, state, marked_at, worked, requeued_at,
            started_at, scheduled_for, queued_at
        FROM schedapp_run WHERE job_id = ? AND held <> 'time' ORDER BY scheduled_for DESC LIMIT {_MOST_UNSUMMARISED}
    ) r WHERE {_IS_AFTER}"""
    return list(map(EndedRun._make, sql.query(statement, job_id, after[0], *after)))


def summaries_of(runs: Iterable[EndedRun]) -> dict[tuple[int, int, int], Summary]:
    """Return summaries by job, day and revision. Runs that were skipped or cancelled are left out."""
    found: dict[tuple[int, int, int], Summary] = {}
    for run in runs:
        if run.state not in (RunState.SUCCEEDED, RunState.FAILED, RunState.MISSED):
            continue
        key = run.job_id, day_of(run.finished_at), run.revision
        summary = found.get(key) or found.setdefault(key, Summary(*key))
        if run.state == RunState.SUCCEEDED:
            summary.succeeded += 1
            summary.last_success_at = max(summary.last_success_at or 0, run.finished_at)
            if run.worked is not None:
                summary.durations.add(run.worked)
        elif run.state == RunState.FAILED:
            summary.failed += 1
        else:
            summary.missed = True
        if run.lateness is not None:
            summary.lateness.add(run.lateness)
        summary.peak_memory = max(summary.peak_memory or 0, run.peak_memory or 0) or None
    return found


def load_summaries(job_ids: list[int], first_day: int, last_day: int) -> list[Summary]:
    """Return them in order of job, day and revision."""
    statement = f"""SELECT job_id, day, revision, succeeded, failed, missed, durations, lateness, peak_memory,
        last_success_at, id FROM {_TABLE} WHERE job_id IN ? AND day BETWEEN ? AND ? ORDER BY 1, 2, 3"""
    return [
        Summary(job_id, day, revision, succeeded, failed, missed, Histogram(durations), Histogram(lateness), *rest)
        for job_id, day, revision, succeeded, failed, missed, durations, lateness, *rest in sql.query(
            statement, job_ids, first_day, last_day
        )
    ]


def add_summaries(new: dict[tuple[int, int, int], Summary]) -> None:
    """Store these, each merged with what is already stored for its job, day and revision."""
    if not new:
        return
    days = [day for _, day, _ in new]
    for stored in load_summaries(list({job_id for job_id, _, _ in new}), min(days), max(days)):
        if summary := new.get((stored.job_id, stored.day, stored.revision)):
            summary.merge(stored)
            summary.id = stored.id
    sql.update_rows(_TABLE, [summary.row() | {"id": summary.id} for summary in new.values() if summary.id])
    sql.insert_rows(_TABLE, [summary.row() for summary in new.values() if not summary.id])


def last_successes(job_ids: list[int], among: int) -> list[tuple[int, int | None, int | None]]:
    """Return each job's id, when it last succeeded and how long that took, in microseconds.

    Past its last `among` records the summaries answer, and they do not say how long it took.
    """
    statement = f"""SELECT j.id, coalesce(r.finished_at, (
            SELECT max(last_success_at) FROM {_TABLE} WHERE job_id = j.id
        )), CASE WHEN r.marked_at IS NULL THEN r.worked END
    FROM schedapp_job j LEFT JOIN schedapp_run r ON r.id = (
        SELECT id FROM (
            SELECT id, state FROM schedapp_run WHERE job_id = j.id AND held <> 'time'
            ORDER BY scheduled_for DESC, id DESC LIMIT {among}
        ) latest WHERE state = 'succeeded' LIMIT 1
    ) WHERE j.id IN ? ORDER BY j.id"""
    return sql.query(statement, job_ids) if job_ids else []
