"""The rows that a chain's times are estimated from. Times are microseconds."""

from collections import defaultdict
from typing import NamedTuple

from schedapp.models import sql


class Link(NamedTuple):
    """One job's dependence on another: a job in a trigger's `after`, or a step's `wait_for`."""

    upstream_id: int
    job_id: int
    trigger_id: int | None  # Unset for `wait_for`.
    state: str


class StepRecord(NamedTuple):
    state: str
    waits_for: str
    awaits: str | None
    not_before: int | None
    queued_at: int
    started_at: int | None
    finished_at: int | None
    first_started_at: int | None  # Before any automatic retries.


_USERS = """FROM schedapp_reference r JOIN schedapp_revision v ON v.id = r.revision_id
    JOIN schedapp_job j ON j.id = v.job_id AND j.revision_id = v.id AND j.deleted_at IS NULL"""


def read_links() -> list[Link]:
    """This is the only query that most reports make of an installation with no chain."""
    statement = f"""SELECT f.job_id, (SELECT job_id FROM schedapp_trigger WHERE id = f.trigger_id), f.trigger_id,
            f.state FROM schedapp_follow f
        UNION ALL SELECT other.id, j.id, NULL, 'succeeded' {_USERS}
            JOIN schedapp_job other ON other.name = r.name AND other.deleted_at IS NULL WHERE r.kind = 'job'"""
    return list(map(Link._make, sql.query(statement)))


def pool_users() -> dict[str, set[int]]:
    """Return the ids of the jobs that use each pool."""
    found = defaultdict(set)
    for name, job_id in sql.query(f"SELECT r.name, j.id {_USERS} WHERE r.kind = 'pool'"):
        found[name].add(job_id)
    return found


def step_records(run_ids: list[int]) -> dict[int, dict[str, StepRecord]]:
    """Return each step's current attempt, by run."""
    statement = """SELECT run_id, step, current, retries_used, state, waits_for, awaits, not_before, queued_at,
        started_at, finished_at FROM schedapp_attempt WHERE run_id IN ? AND item = 0 ORDER BY id"""
    found: dict[int, dict[str, StepRecord]] = defaultdict(dict)
    first_starts = dict[tuple[int, str], int | None]()
    for run_id, step, is_current, retries_used, *columns in sql.query(statement, run_ids) if run_ids else ():
        first = first_starts[run_id, step] = (retries_used and first_starts.get((run_id, step))) or columns[-2]
        if is_current:
            found[run_id][step] = StepRecord._make((*columns, first))
    return found
