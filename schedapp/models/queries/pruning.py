"""Finds and deletes old runs and logs. The scheduler does this between fires, and the ORM takes four times as long."""

from schedapp.models import sql
from schedapp.models.queries.backfills import remember_results
from schedapp.spec.retention import ALWAYS_KEPT_RUNS

# Over a run `r`: it finished before the cut-off, and its job has enough newer runs. Those are counted forwards, since
# thousands of delayed ones may lie at the other end.
_IS_OLD = f"""r.finished_at < ? AND (
    SELECT 1 FROM schedapp_run WHERE job_id = r.job_id AND scheduled_for > r.scheduled_for
        AND (kind <> 'skip' OR r.kind = 'skip') AND held <> 'time'
    ORDER BY scheduled_for LIMIT 1 OFFSET {ALWAYS_KEPT_RUNS - 1}) IS NOT NULL"""
# A run stays, with its items, for as long as one that follows it may read its outputs.
_IS_NEEDED = "EXISTS (SELECT 1 FROM schedapp_handover WHERE upstream_id = r.id AND attempts IS NOT NULL)"


def attempts_with_logs(after_id: int, limit: int) -> dict[int, int]:
    """Return when each was queued, by id."""
    statement = """SELECT id, queued_at FROM schedapp_attempt WHERE id IN (
        SELECT DISTINCT attempt_id FROM schedapp_logchunk WHERE attempt_id > ? ORDER BY attempt_id LIMIT ?)"""
    return dict(sql.query(statement, after_id, limit))


def delete_old_chunks(attempt_ids: list[int], cutoff: int, limit: int) -> int:
    """Delete log chunks of those of these attempts whose runs are old. Return how many."""
    statement = f"""SELECT id FROM schedapp_logchunk WHERE attempt_id IN (
        SELECT a.id FROM schedapp_attempt a CROSS JOIN schedapp_run r WHERE a.id IN ? AND r.id = a.run_id AND {_IS_OLD}
    ) LIMIT ?"""
    ids = [key for (key,) in sql.query(statement, attempt_ids, cutoff, limit)]
    sql.query("DELETE FROM schedapp_logchunk WHERE id IN ?", ids)
    return len(ids)


def finished_runs(after_time: int, after_id: int, cutoff: int, limit: int) -> list[tuple[int, int]]:
    """Return the finishing time and the id of the next runs in that order."""
    statement = """SELECT finished_at, id FROM schedapp_run
        WHERE finished_at >= ? AND finished_at < ? AND (finished_at > ? OR id > ?) ORDER BY finished_at, id LIMIT ?"""
    return sql.query(statement, after_time, cutoff, after_time, after_id, limit)


def successful_calls(after_time: int, after_id: int, cutoff: int, limit: int) -> list[tuple[int, int]]:
    """As `finished_runs`, for calls of Django tasks, and by due time."""
    statement = """SELECT scheduled_for, id FROM schedapp_run WHERE kind = 'task' AND state = 'succeeded'
        AND scheduled_for >= ? AND scheduled_for < ? AND (scheduled_for > ? OR id > ?)
        ORDER BY scheduled_for, id LIMIT ?"""
    return sql.query(statement, after_time, cutoff, after_time, after_id, limit)


def delete_old_items(candidates: list[int], cutoff: int, limit: int) -> int:
    """Delete some items' attempts of those of these runs that are old. Return how many."""
    statement = f"""SELECT a.id FROM schedapp_run r CROSS JOIN schedapp_attempt a
        WHERE r.id IN ? AND {_IS_OLD} AND NOT {_IS_NEEDED} AND a.run_id = r.id AND a.item > 0 LIMIT ?"""
    ids = [key for (key,) in sql.query(statement, candidates, cutoff, limit)]
    if ids:
        sql.query("DELETE FROM schedapp_logchunk WHERE attempt_id IN ?", ids)
        sql.query("DELETE FROM schedapp_attempt WHERE id IN ?", ids)
    return len(ids)


def delete_old_runs(candidates: list[int], cutoff: int) -> None:
    """Each trigger remembers the span that was pruned, so that no backfill takes it for one that never ran."""
    old = sql.query(
        f"SELECT id FROM schedapp_run r WHERE id IN ? AND {_IS_OLD} AND NOT {_IS_NEEDED}", candidates, cutoff
    )
    ids = [key for (key,) in old]
    spans = sql.query(
        """SELECT t.id, min(r.scheduled_for), max(r.interval_end), min(t.pruned_from), max(t.pruned_until)
        FROM schedapp_run r CROSS JOIN schedapp_trigger t WHERE r.id IN ? AND r.on_schedule AND t.id = r.trigger_id
        GROUP BY t.id""",
        ids,
    )
    widened: list[sql.Row] = [
        {"id": key, "pruned_from": min(first, since or first), "pruned_until": max(last, until or last)}
        for key, first, last, since, until in spans
    ]
    sql.update_rows("schedapp_trigger", widened)
    remember_results(ids)
    attempts = "SELECT id FROM schedapp_attempt WHERE run_id IN ?"
    sql.query(f"DELETE FROM schedapp_logchunk WHERE attempt_id IN ({attempts})", ids)
    sql.query("DELETE FROM schedapp_attempt WHERE run_id IN ?", ids)
    sql.query("DELETE FROM schedapp_handover WHERE upstream_id IN ? OR run_id IN ?", ids, ids)
    fan_outs = "SELECT id FROM schedapp_fanout WHERE run_id IN ?"
    sql.query(f"DELETE FROM schedapp_itembatch WHERE fan_out_id IN ({fan_outs})", ids)
    sql.query("DELETE FROM schedapp_fanout WHERE run_id IN ?", ids)
    sql.query("DELETE FROM schedapp_run WHERE id IN ?", ids)
