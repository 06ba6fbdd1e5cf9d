"""The statements behind each event. Times are microseconds."""

from schedapp.models import sql


def count_fire(trigger_ids: list[int | None]) -> None:
    if trigger_ids:
        sql.prepared("UPDATE schedapp_trigger SET fire_count = fire_count + 1 WHERE id IN ?", trigger_ids)


def unfinished_runs(job_id: int) -> int:
    """Return how many of the job's runs from events have not ended."""
    statement = "SELECT count(*) FROM schedapp_run WHERE job_id = ? AND finished_at IS NULL AND kind = 'event'"
    return int(sql.query(statement, job_id)[0][0])


def events_since(trigger_id: int, since: int) -> int:
    statement = "SELECT count(*) FROM schedapp_run WHERE trigger_id = ? AND scheduled_for > ? AND kind = 'event'"
    return int(sql.query(statement, trigger_id, since)[0][0])
