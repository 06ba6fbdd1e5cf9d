"""Reads of past runs whose cost must not depend on how many there are.

Most take a few rows for each of many jobs, which the ORM could do only with a query for each, or a window over all of
history. Times are microseconds: a page holds thousands, and datetimes would slow it.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic_core import from_json

from schedapp.models import sql
from schedapp.models.enums import outcome_of
from schedapp.models.fields import SECOND

Owner = Literal["job_id", "trigger_id"]


class RunBrief(NamedTuple):
    """What a chart needs of a run."""

    id: int
    job_id: int
    trigger_id: int | None
    state: str
    count_: int  # Due times that it stands for.
    due: int
    last_due: int
    queued: int  # When it was last queued.
    started: int | None
    finished: int | None  # For a run that a mark ended, when its work did.
    worked: int | None
    reason: str

    @property
    def outcome(self) -> str:
        return outcome_of(self.state, self.reason)

    @property
    def seconds(self) -> float | None:
        return None if self.worked is None else self.worked / SECOND


class Bucket(NamedTuple):
    job_id: int
    start: int
    records: int  # Runs and skips due in it.
    run_ids: list[int]  # The first that was due, the last to fail and the last to be missed.


_BRIEF = """SELECT id, job_id, trigger_id, state, count, scheduled_for, interval_end,
    coalesce(requeued_at, queued_at) AS queued_at, started_at,
    CASE WHEN marked_at = finished_at AND started_at + worked < finished_at THEN started_at + worked
        ELSE finished_at END AS finished_at,
    worked, substr(reason, 1, 160) AS reason FROM schedapp_run"""


def run_briefs(run_ids: list[int]) -> list[RunBrief]:
    return list(map(RunBrief._make, sql.query(f"{_BRIEF} WHERE id IN ? AND held <> 'time'", run_ids)))


def recent_runs(owner: Owner, keys: Sequence[int], most: int) -> dict[int, list[RunBrief]]:
    """Return the latest runs, oldest first, of up to a page of jobs or triggers."""
    found: dict[int, list[RunBrief]] = {key: [] for key in keys}
    # SQLite has no LATERAL, so each owner gets a SELECT of its own.
    one = f"SELECT * FROM ({_BRIEF} WHERE {owner} = ? AND held <> 'time' ORDER BY scheduled_for DESC LIMIT {most}) r"
    rows = sql.query(" UNION ALL ".join([one] * len(keys)), *keys) if keys else []
    for run in sorted(map(RunBrief._make, rows), key=lambda run: (run.due, run.id)):
        found[getattr(run, owner)].append(run)
    return found


def recent_success_durations(job_ids: list[int], *, most: int, among: int) -> dict[int, list[float]]:
    found = recent_successes("worked", job_ids, most=most, among=among)
    return {job_id: [micros / SECOND for micros in took] for job_id, took in found.items()}


def recent_successes(
    column: Literal["id", "worked"], job_ids: list[int], *, most: int, among: int
) -> dict[int, list[int]]:
    """Return a column of each job's latest successes, newest first: up to `most` in its last `among` records.

    A success that rests on a mark says nothing of how long the work takes. A job without any other is left out.
    """
    # The middle SELECT keeps the inner one's order. An ORDER BY of its own would make SQLite read all `among` rows.
    statement = f"""SELECT j.id, (
        SELECT CAST({"json_agg" if sql.is_postgres() else "json_group_array"}({column}) AS text) FROM (
            SELECT {column} FROM (
                SELECT id, state, marked_at, worked FROM schedapp_run WHERE job_id = j.id AND held <> 'time'
                ORDER BY scheduled_for DESC, id DESC LIMIT {among}
            ) latest WHERE state = 'succeeded' AND worked IS NOT NULL AND marked_at IS NULL LIMIT {most}
        ) successes
    ) FROM schedapp_job j WHERE j.id IN ?"""
    found = {job_id: from_json(text or "[]") for job_id, text in (sql.query(statement, job_ids) if job_ids else [])}
    return {job_id: values for job_id, values in found.items() if values}


def timeline_buckets(job_ids: list[int], *, first: int, last: int, width: int, most_counted: int) -> list[Bucket]:
    """Probe each job's history once for each bucket that starts from `first` to `last`."""
    statement = f"""WITH RECURSIVE bucket (low, high) AS (
        SELECT CAST(? AS bigint), CAST(? AS bigint) UNION ALL SELECT high, 2 * high - low FROM bucket WHERE high <= ?
    ) SELECT j.id, low,
        (SELECT count(*) FROM (SELECT 1 FROM schedapp_run WHERE job_id = j.id
            AND scheduled_for >= low AND scheduled_for < high LIMIT {most_counted}) counted),
        (SELECT id FROM schedapp_run WHERE job_id = j.id
            AND scheduled_for >= low AND scheduled_for < high ORDER BY scheduled_for LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'failed'
            AND finished_at >= low AND finished_at < high ORDER BY finished_at DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'missed'
            AND finished_at >= low AND finished_at < high ORDER BY finished_at DESC LIMIT 1)
    FROM schedapp_job j CROSS JOIN bucket WHERE j.id IN ?"""
    return [
        Bucket(job_id, start, records, list(filter(None, run_ids)))
        for job_id, start, records, *run_ids in sql.query(statement, first, first + width, last, job_ids)
        if records or any(run_ids)
    ]


def runs_due_outside_buckets(job_ids: list[int], *, first: int, last: int, earliest: int) -> set[int]:
    """Return the ids of runs that may show on a timeline from `first` to `last`, though due at another time."""
    at_edges = """SELECT
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND scheduled_for < ? ORDER BY scheduled_for DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND kind <> 'skip' AND scheduled_for BETWEEN ? AND ?
            ORDER BY scheduled_for DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'failed' AND finished_at > ?
            ORDER BY finished_at LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'missed' AND finished_at > ?
            ORDER BY finished_at LIMIT 1)
    FROM schedapp_job j WHERE j.id IN ?"""
    unfinished = """SELECT min(id), max(id) FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL
        AND held < 'time' GROUP BY job_id, state"""
    # Backfills, catch-ups and reruns are drawn when they ran, which is far from when they were due.
    latest_to_finish = """SELECT id FROM (
        SELECT id, job_id FROM schedapp_run WHERE finished_at BETWEEN ? AND ? ORDER BY finished_at DESC LIMIT 1000
    ) latest WHERE job_id IN ?"""
    rows = sql.query(at_edges, first, earliest, first, last, last, job_ids)
    rows += sql.query(unfinished, job_ids) + sql.query(latest_to_finish, first, last, job_ids)
    return {run_id for row in rows for run_id in row if run_id}


def latest_runs(job_id: int | None, limit: int) -> list[tuple[int, int]]:
    """Return the id and due time of the latest of `Run.objects.history()`. Programs poll this first page."""
    of_job, values = ("", []) if job_id is None else ("AND job_id = ?", [job_id])
    statement = f"""SELECT id, scheduled_for FROM schedapp_run WHERE held <> 'time' {of_job}
        ORDER BY scheduled_for DESC, id DESC LIMIT ?"""
    return sql.query(statement, *values, limit)
