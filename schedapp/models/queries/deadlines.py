"""The rows that deadlines are judged by. These are asked for each trigger, and the ORM would take ten times as long."""

from datetime import datetime
from typing import Literal, NamedTuple

from schedapp.models import sql
from schedapp.models.fields import SECOND, to_micros


class Record(NamedTuple):
    id: int
    kind: str
    state: str
    cause: str
    scheduled_for: int
    interval_end: int
    finished_at: int | None
    requeued_at: int | None
    downstream: str | None
    settings: str  # Only for a skip.


_RECORDS = """SELECT id, kind, state, cause, scheduled_for, interval_end, finished_at, requeued_at, downstream,
    CASE WHEN kind = 'skip' THEN settings ELSE '' END FROM schedapp_run"""


def latest_records(
    owner: Literal["trigger", "job"], key: int, after: datetime, until: datetime, most: int
) -> list[Record]:
    statement = f"""{_RECORDS} WHERE {owner}_id = ? AND scheduled_for > ? AND scheduled_for <= ?
        ORDER BY scheduled_for DESC LIMIT ?"""
    return list(map(Record._make, sql.query(statement, key, to_micros(after), to_micros(until), most)))


def last_record(trigger_id: int, kind: Literal["skip", "event"], until: datetime) -> Record | None:
    statement = f"""{_RECORDS} WHERE trigger_id = ? AND kind = '{kind}' AND scheduled_for <= ?
        ORDER BY scheduled_for DESC LIMIT 1"""
    return next(map(Record._make, sql.query(statement, trigger_id, to_micros(until))), None)


def has_succeeded(trigger_id: int, kinds: list[str], due_from: datetime, by: datetime) -> bool:
    statement = """SELECT 1 FROM schedapp_run WHERE trigger_id = ? AND scheduled_for BETWEEN ? AND ?
        AND state = 'succeeded' AND kind IN ? AND finished_at + 0 <= ? LIMIT 1"""
    return bool(sql.query(statement, trigger_id, to_micros(due_from), to_micros(by), kinds, to_micros(by)))


class Follower(NamedTuple):
    trigger_id: int
    job_id: int
    anchor: int  # It has no due time until then.
    success: int  # The due time of its latest success, or else 0.


def idle_followers(now: datetime) -> list[Follower]:
    """Return the `after` triggers that have a deadline and no unfinished run."""
    statement = f"""SELECT t.id, t.job_id, coalesce(t.anchor, 0) * {SECOND}, coalesce((
            SELECT scheduled_for FROM schedapp_run WHERE trigger_id = t.id AND scheduled_for <= ?
                AND state = 'succeeded' AND kind IN ('event', 'manual') ORDER BY scheduled_for DESC LIMIT 1), 0)
        FROM schedapp_deadlinewatch w JOIN schedapp_trigger t ON t.id = w.trigger_id
        WHERE t.id IN (SELECT trigger_id FROM schedapp_follow)
            AND t.id NOT IN (SELECT coalesce(trigger_id, 0) FROM schedapp_run WHERE finished_at IS NULL)"""
    return list(map(Follower._make, sql.query(statement, to_micros(now))))


def latest_due_times(job_ids: list[int], now: datetime) -> dict[int, int]:
    """Return a time for each job that none of its due times so far is later than, with or without a record."""
    statement = """SELECT j.id,
        (SELECT max(scheduled_for) FROM schedapp_run WHERE job_id = j.id AND scheduled_for <= ?),
        (SELECT max(CASE WHEN next_due_at <= ? THEN ? ELSE recorded_until END) FROM schedapp_trigger
            WHERE job_id = j.id AND deleted_at IS NULL)
        FROM schedapp_job j WHERE j.id IN ?"""
    rows = sql.query(statement, *[to_micros(now)] * 3, job_ids)
    return {job_id: max(recorded or 0, passed or 0) for job_id, recorded, passed in rows}
