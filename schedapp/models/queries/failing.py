"""Keeps the `failing` flags. They follow the latest result by due time, so redoing an old run changes nothing."""

from collections.abc import Set
from typing import Literal

from schedapp.models import sql

_LATEST_RESULT = "AND state IN ('succeeded', 'failed') ORDER BY scheduled_for DESC, id DESC LIMIT 1"


def contradicted_flags(owner: Literal["job", "trigger"], results: Set[tuple[int | None, bool]]) -> list[int]:
    """Return the owners whose flags must be worked out again. A result is an owner's id and whether its run failed."""
    owner_ids = [owner_id for owner_id, _ in results if owner_id]
    flags = sql.prepared(f"SELECT id, failing FROM schedapp_{owner} WHERE id IN ?", owner_ids) if owner_ids else []
    return [owner_id for owner_id, failing in flags if (owner_id, not failing) in results]


def update_failing_triggers(trigger_ids: list[int]) -> None:
    statement = f"""UPDATE schedapp_trigger SET failing = deleted_at IS NULL AND (
        SELECT state = 'failed' FROM schedapp_run WHERE trigger_id = schedapp_trigger.id {_LATEST_RESULT}
    ) WHERE id IN ?"""
    if trigger_ids:
        sql.query(statement, trigger_ids)


def update_failing_jobs(job_ids: list[int]) -> None:
    """A job is failing if one of its triggers is, or if its latest result is the failure of a run without a trigger."""
    statement = f"""UPDATE schedapp_job SET failing = deleted_at IS NULL AND (
        EXISTS (SELECT 1 FROM schedapp_trigger WHERE job_id = schedapp_job.id AND failing) OR coalesce((
            SELECT state = 'failed' AND trigger_id IS NULL FROM schedapp_run
            WHERE job_id = schedapp_job.id {_LATEST_RESULT}
        ), false)
    ) WHERE id IN ?"""
    if job_ids:
        sql.query(statement, job_ids)


def flag_jobs_of_calls(results: set[tuple[int, bool]]) -> None:
    """A task follows the calls that ended last. Its latest result by due time may lie behind thousands still queued."""
    statement = """UPDATE schedapp_job SET failing = deleted_at IS NULL AND (
        id IN ? OR EXISTS (SELECT 1 FROM schedapp_trigger WHERE job_id = schedapp_job.id AND failing)
    ) WHERE id IN ?"""
    if job_ids := contradicted_flags("job", results):
        sql.query(statement, [job_id for job_id, has_failed in results if has_failed] or [0], job_ids)
