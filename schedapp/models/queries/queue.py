"""The queue of attempts: what is in it, and the claims on what has left it."""

from schedapp.models import sql
from schedapp.runner.task import Claim

# Steps through the queue's index one lane at a time, however deep each lane is.
_LANES = """WITH RECURSIVE lanes (lane) AS (
        SELECT (SELECT lane FROM schedapp_attempt WHERE state = 'queued' ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (SELECT lane FROM schedapp_attempt WHERE state = 'queued' AND lane > lanes.lane ORDER BY lane LIMIT 1)
        FROM lanes WHERE lane IS NOT NULL
    ) SELECT a.lane FROM lanes CROSS JOIN schedapp_attempt a WHERE a.id = (
        SELECT id FROM schedapp_attempt WHERE state = 'queued' AND lane = lanes.lane
        ORDER BY rank, closes_at, id LIMIT 1
    ) ORDER BY a.rank, a.closes_at, a.id"""


def queued_lanes() -> list[str]:
    """Return the lanes that hold work, in the order in which their first attempts would be claimed."""
    return [lane for (lane,) in sql.prepared(_LANES)]


def running_by_lane() -> dict[str, int]:
    return dict(sql.query("SELECT lane, count(*) FROM schedapp_attempt WHERE state = 'running' GROUP BY lane"))


def pool_slots(pools: list[str]) -> dict[str, int]:
    return dict(sql.query("SELECT name, slots FROM schedapp_pool WHERE name IN ?", pools))


def maintenance_pause_ids(now: int) -> list[int]:
    """Return the maintenance pauses in force. The test of `trigger_id` lets the query use that index."""
    statement = """SELECT id FROM schedapp_pause
        WHERE trigger_id IS NULL AND cause = 'maintenance' AND start <= ? AND ("end" IS NULL OR "end" > ?)"""
    return [pause_id for (pause_id,) in sql.prepared(statement, now, now)]


def waits_ending_by(now: int, limit: int) -> list[tuple[int, int, str]]:
    """Return each waiting attempt whose time has come: its id, its run's, and what it waits for."""
    statement = """SELECT id, run_id, waits_for FROM schedapp_attempt
        WHERE state = 'waiting' AND not_before <= ? ORDER BY not_before LIMIT ?"""
    return sql.query(statement, now, limit)


def mark_queued(attempt_ids: list[int]) -> None:
    statement = """UPDATE schedapp_attempt SET state = 'queued', waits_for = '',
        reason = CASE WHEN waits_for = 'maintenance' THEN '' ELSE reason END WHERE id IN ?"""
    sql.query(statement, attempt_ids)


def mark_claimed(
    attempt_ids: list[int], *, token: int, worker: str, lease_until: int, give_up_at: int | None, now: int
) -> None:
    statement = """UPDATE schedapp_attempt SET state = 'running', token = ?, worker = ?, adopted_by = NULL, reason = '',
        lease_until = ?, give_up_at = ?, started_at = coalesce(started_at, ?) WHERE id IN ?"""
    sql.prepared(statement, token, worker, lease_until, give_up_at, now, attempt_ids)


def extend_claims(claims: list[Claim], lease_until: int, give_up_at: int | None) -> None:
    attempt_ids, tokens = [attempt_id for attempt_id, _ in claims], [token for _, token in claims]
    statement = "UPDATE schedapp_attempt SET lease_until = ?, give_up_at = ? WHERE id IN ? AND token IN ?"
    sql.query(statement, lease_until, give_up_at, attempt_ids, tokens)


def live_claims(attempt_ids: list[int]) -> dict[Claim, str]:
    """Return the claim on each attempt that is still running, with any state that it was asked to end in."""
    rows = sql.prepared("SELECT id, token, stop FROM schedapp_attempt WHERE id IN ? AND token IS NOT NULL", attempt_ids)
    return {(attempt_id, token): stop for attempt_id, token, stop in rows}


def count_queued(lane: str, most: int) -> int:
    statement = "SELECT count(*) FROM (SELECT 1 FROM schedapp_attempt WHERE state = 'queued' AND lane = ? LIMIT ?) AS a"
    return int(sql.query(statement, lane, most)[0][0])


def running_by_worker() -> dict[str, int]:
    """Count the running attempts by the worker that now looks after them."""
    statement = "SELECT coalesce(adopted_by, worker), count(*) FROM schedapp_attempt WHERE state = 'running' GROUP BY 1"
    return dict(sql.query(statement))


def stops_asked() -> list[tuple[str, int, int, str]]:
    """Return the worker, the claim and the state of each running attempt that has been asked to end."""
    statement = """SELECT coalesce(adopted_by, worker), id, token, stop FROM schedapp_attempt
        WHERE state = 'running' AND stop <> ''"""
    return sql.query(statement)


def absent_token_workers(since: int) -> list[str]:
    """Return the names of those that have been in touch or been refused, but have had no process running since then."""
    statement = """SELECT w.name FROM schedapp_tokenworker w LEFT JOIN schedapp_process p ON p.token_worker_id = w.name
        WHERE w.revoked_at IS NULL AND (p.id IS NOT NULL OR w.refusal <> '')
        GROUP BY w.name HAVING count(CASE WHEN NOT p.stopped AND p.seen_at > ? THEN 1 END) = 0"""
    return [name for (name,) in sql.query(statement, since)]
