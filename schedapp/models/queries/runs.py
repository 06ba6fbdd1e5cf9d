"""Reads and changes runs as they are claimed and finished."""

from typing import NamedTuple

from schedapp.models import sql
from schedapp.models.rows import RunRow

# The fields of `RunRow`, for the run `r`.
RUN_COLUMNS = """r.id, r.job_id, r.trigger_id, r.backfill_id, r.kind, r.scheduled_for, r.interval_start, r.started_at,
    r.expires_at, r.cancelling, r.settings, r.revision_id,
    (SELECT plan_digest FROM schedapp_revision WHERE id = r.revision_id)"""


class Dependents(NamedTuple):
    """Whether the installation has any row of each kind that the end of a run could change."""

    awaiting_attempts: bool
    held_runs: bool
    catching_up_triggers: bool
    failing_flags: bool
    followers: bool


def load_runs(run_ids: list[int]) -> list[RunRow]:
    """Oldest first, so that runs which are let go together join the queue in their order."""
    rows = sql.query(f"SELECT {RUN_COLUMNS} FROM schedapp_run r WHERE r.id IN ?", run_ids)
    return [RunRow(*row) for row in sorted(rows)]


def mark_runs_started(run_ids: list[int], now: int) -> None:
    statement = "UPDATE schedapp_run SET state = 'running', started_at = ?, expires_at = NULL WHERE id IN ?"
    sql.prepared(statement, now, run_ids)


def find_dependents() -> Dependents:
    """This one cheap query spares the usual batch the queries of all the rarer features."""
    [found] = sql.prepared(
        """SELECT EXISTS (SELECT 1 FROM schedapp_attempt WHERE awaits IS NOT NULL),
        EXISTS (SELECT 1 FROM schedapp_run WHERE held > ''),
        EXISTS (SELECT 1 FROM schedapp_trigger WHERE catching_up),
        EXISTS (SELECT 1 FROM schedapp_job WHERE failing) OR EXISTS (SELECT 1 FROM schedapp_trigger WHERE failing),
        EXISTS (SELECT 1 FROM schedapp_follow)"""
    )
    return Dependents(*found)
