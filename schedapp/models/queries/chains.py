"""The statements behind `after`, which run as workers finish runs. Times are microseconds."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from schedapp.models import sql
from schedapp.models.queries.attempts import HAS_OUTPUT


class End(NamedTuple):
    """A run that has just ended, with one trigger that follows its job."""

    run_id: int
    trigger_id: int
    wanted: str  # The trigger's `state`.
    jobs_followed: int
    state: str
    has_started: bool


class Waiting(NamedTuple):
    """A job's latest end that has yet to lead to a fire."""

    job: str
    run_id: int
    due: int
    attempts: Any


def ends_with_followers(run_ids: list[int]) -> list[End]:
    """Leave out runs that were backfilled or cleared without a request to go on downstream."""
    statement = """SELECT r.id, f.trigger_id, f.state,
            (SELECT count(*) FROM schedapp_follow WHERE trigger_id = f.trigger_id), r.state, r.started_at IS NOT NULL
        FROM schedapp_run r CROSS JOIN schedapp_follow f WHERE r.id IN ? AND f.job_id = r.job_id AND coalesce(
            r.downstream = 'asked', (SELECT downstream FROM schedapp_backfill WHERE id = r.backfill_id), true
        )"""
    return sorted(map(End._make, sql.prepared(statement, run_ids)))


def current_attempts(run_ids: list[int]) -> dict[int, dict[str, int]]:
    """Return, by run, the id of each step's current attempt."""
    found: dict[int, dict[str, int]] = defaultdict(dict)
    statement = "SELECT run_id, step, id FROM schedapp_attempt WHERE run_id IN ? AND item = 0 AND current"
    for run_id, step, key in sql.prepared(statement, run_ids):
        found[run_id][step] = key
    return found


def add_handover(trigger_id: int, run_id: int, job_id: int, attempts: str) -> None:
    """It takes the place of the job's earlier end, if the trigger still holds one."""
    statement = """UPDATE schedapp_handover SET attempts = NULL WHERE trigger_id = ? AND run_id IS NULL
        AND attempts IS NOT NULL AND (SELECT job_id FROM schedapp_run WHERE id = upstream_id) = ?"""
    sql.query(statement, trigger_id, job_id)
    statement = "INSERT INTO schedapp_handover (trigger_id, upstream_id, attempts) VALUES (?, ?, ?)"
    sql.query(statement, trigger_id, run_id, attempts)


def waiting_handovers(trigger_ids: list[int]) -> dict[int, list[Waiting]]:
    """The end of another team's run names no attempt, so no output reaches a step, a cache key or a `for_each`."""
    statement = """SELECT (SELECT name FROM schedapp_job WHERE id = r.job_id), r.id, r.scheduled_for,
            CASE WHEN (SELECT coalesce(team_id, 0) FROM schedapp_job WHERE id = r.job_id) = (
                SELECT coalesce(team_id, 0) FROM schedapp_job
                WHERE id = (SELECT job_id FROM schedapp_trigger WHERE id = h.trigger_id)
            ) THEN h.attempts ELSE '0' END, h.trigger_id
        FROM schedapp_handover h CROSS JOIN schedapp_run r
        WHERE h.trigger_id IN ? AND h.run_id IS NULL AND h.attempts IS NOT NULL AND r.id = h.upstream_id ORDER BY 1"""
    found: dict[int, list[Waiting]] = defaultdict(list)
    for job, run_id, due, attempts, trigger_id in sql.query(statement, trigger_ids):
        found[trigger_id].append(Waiting(job, run_id, due, json.loads(attempts)))
    return found


def close_handovers(trigger_id: int, run_id: int) -> None:
    sql.query("UPDATE schedapp_handover SET run_id = ? WHERE trigger_id = ? AND run_id IS NULL", run_id, trigger_id)


def outputs_of(attempt_ids: list[int], follower_id: int) -> dict[int, tuple[str | None, str | None]]:
    """As `step_outputs`, by the attempt's id. Either job may have changed team since, and then there are none."""
    team_of = "SELECT coalesce(team_id, 0) FROM schedapp_job WHERE id ="
    statement = f"""SELECT id, output, sealed_output FROM schedapp_attempt a WHERE id IN ? AND {HAS_OUTPUT}
        AND ({team_of} (SELECT job_id FROM schedapp_run WHERE id = a.run_id)) = ({team_of} ?)"""
    return {key: (output, sealed) for key, output, sealed in sql.query(statement, attempt_ids, follower_id)}
