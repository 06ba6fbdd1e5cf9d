"""What the alerter reads every few seconds, where the order of a join decides whether it reads all of history."""

from datetime import datetime

from schedapp.models import sql
from schedapp.models.fields import to_micros


def recovering_runs(since: datetime, most: int) -> dict[int, int]:
    """Return, by the id of each open incident of failure, the first run since that time whose success ends it.

    Nothing has recovered while the pages call it failing, as they do after the success of an earlier due time.
    """
    statement = """SELECT i.id, min(r.id) FROM schedapp_run r CROSS JOIN schedapp_incident i
        WHERE r.finished_at >= ? AND r.state = 'succeeded' AND i.job_id = r.job_id AND i.occasion = 'failed'
            AND (i.trigger_id = 0 OR i.trigger_id = r.trigger_id) AND i.recovered_at IS NULL
            AND r.finished_at > i.last_at + i.probation AND NOT coalesce(
                (SELECT failing FROM schedapp_trigger WHERE id = i.trigger_id),
                (SELECT failing FROM schedapp_job WHERE id = i.job_id)
            )
        GROUP BY i.id LIMIT ?"""
    return dict(sql.query(statement, to_micros(since), most))
