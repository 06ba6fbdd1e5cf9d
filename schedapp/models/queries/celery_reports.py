"""Reads and deletes the reports of a project's Celery workers, as their steps are polled."""

from typing import Any

from schedapp.models import sql

CANCELLED = "cancelled"  # The one event that goes the other way, for workers that start after a revoke was broadcast.


def attempts_with_new_reports() -> list[int]:
    statement = """SELECT DISTINCT attempt_id FROM schedapp_celeryreport r WHERE NOT handed_over
        AND (SELECT waits_for FROM schedapp_attempt WHERE id = r.attempt_id) = 'connector' LIMIT 500"""
    return [attempt_id for (attempt_id,) in sql.query(statement)]


def queue_polls(attempt_ids: list[int], now: int) -> None:
    """Queue them ahead of their time, which must be moved too, or no worker would claim them before it."""
    statement = "UPDATE schedapp_attempt SET state = 'queued', waits_for = '', not_before = ? WHERE id IN ?"
    sql.query(statement, now, attempt_ids)


def hand_over(attempt_id: int, limit: int) -> list[tuple[str, str, str]]:
    """Return the task id, the event and the sealed details of the attempt's oldest reports."""
    statement = f"""SELECT id, task_id, event, sealed FROM schedapp_celeryreport
        WHERE attempt_id = ? AND event <> '{CANCELLED}' ORDER BY id LIMIT ?"""
    if rows := sql.query(statement, attempt_id, limit):
        sql.query("UPDATE schedapp_celeryreport SET handed_over = TRUE WHERE id IN ?", [row[0] for row in rows])
    return [row[1:] for row in rows]


def delete_handed_over(attempt_ids: list[int]) -> None:
    if attempt_ids:
        statement = (
            f"DELETE FROM schedapp_celeryreport WHERE attempt_id IN ? AND handed_over AND event <> '{CANCELLED}'"
        )
        sql.query(statement, attempt_ids)


def live_workers() -> list[Any]:
    return sql.query("SELECT id, status FROM schedapp_celeryworker WHERE alive")


def has_had_workers() -> bool:
    return bool(sql.query("SELECT 1 FROM schedapp_celeryworker LIMIT 1"))


def trigger_name(trigger_id: int) -> str:
    return str(sql.query("SELECT name FROM schedapp_trigger WHERE id = ?", trigger_id)[0][0])
