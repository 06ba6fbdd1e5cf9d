"""The rows that deadlines are judged by. These are asked for each trigger, and the ORM would take ten times as long."""

from datetime import datetime
from typing import Literal, NamedTuple

from schedapp.models import sql
from schedapp.models.fields import to_micros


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
