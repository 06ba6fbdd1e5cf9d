"""The statements behind an external job's reports. Times are microseconds."""

from typing import NamedTuple

from schedapp.models import sql


class ReportingJob(NamedTuple):
    id: int
    external: bool
    labels: str
    revision_id: int
    plan_digest: str
    reported_at: int | None
    last_report: str


def job_at(digest: str) -> ReportingJob | None:
    statement = """SELECT j.id, j.external, j.labels, j.revision_id,
            (SELECT plan_digest FROM schedapp_revision WHERE id = j.revision_id), p.reported_at, p.last_report
        FROM schedapp_pingaddress p CROSS JOIN schedapp_job j WHERE p.digest = ? AND j.id = p.job_id"""
    return next(map(ReportingJob._make, sql.prepared(statement, digest)), None)


def note_report(job_id: int, digest: str, now: int) -> None:
    sql.prepared(
        "UPDATE schedapp_pingaddress SET reported_at = ?, last_report = ? WHERE job_id = ?", now, digest, job_id
    )


def connected_jobs(job_ids: list[int]) -> set[int]:
    statement = "SELECT job_id FROM schedapp_pingaddress WHERE job_id IN ? AND reported_at IS NOT NULL"
    return {job_id for (job_id,) in sql.prepared(statement, job_ids)} if job_ids else set()


def mark_started(run_id: int, attempt_id: int, settings: str, now: int, given_up_at: int) -> None:
    """The run may have been given up already, and is then opened again."""
    sql.prepared(
        """UPDATE schedapp_run SET state = 'running', started_at = ?, finished_at = NULL, cause = '', reason = '',
            cancelling = false, marked_at = NULL, settings = ? WHERE id = ?""",
        *(now, settings, run_id),
    )
    sql.prepared(
        """UPDATE schedapp_attempt SET state = 'waiting', waits_for = 'report', started_at = ?, finished_at = NULL,
            reason = '', not_before = ? WHERE id = ?""",
        *(now, given_up_at, attempt_id),
    )


def mark_ended(run_id: int, attempt_id: int, state: str, reason: str, exit_code: int | None, now: int) -> None:
    """End the attempt. The run is left running, for the caller to propagate."""
    sql.prepared(
        """UPDATE schedapp_run SET state = 'running', started_at = coalesce(started_at, ?), finished_at = NULL,
            cause = '', cancelling = false WHERE id = ?""",
        *(now, run_id),
    )
    sql.prepared(
        """UPDATE schedapp_attempt SET state = ?, reason = ?, exit_code = ?, started_at = coalesce(started_at, ?),
            finished_at = ?, waits_for = '', not_before = NULL WHERE id = ?""",
        *(str(state), reason, exit_code, now, now, attempt_id),
    )


def recent_reports(trigger_ids: list[int], among: int) -> list[tuple[int, int, int]]:
    """Return the trigger's id, the due time and when it first reported, among each trigger's latest due times."""
    statement = """SELECT t.id, r.scheduled_for, r.started_at FROM schedapp_trigger t CROSS JOIN schedapp_run r
        WHERE t.id IN ? AND r.started_at + 0 IS NOT NULL AND r.id IN (
            SELECT id FROM schedapp_run WHERE trigger_id = t.id AND on_schedule ORDER BY scheduled_for DESC LIMIT ?)"""
    return sql.query(statement, trigger_ids, among) if trigger_ids else []
