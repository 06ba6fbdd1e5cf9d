"""Running attempts whose worker has not renewed their lease. Their jobs may well be running still."""

from datetime import datetime

from schedapp.models import Attempt, sql
from schedapp.models.attempt import OUT_OF_TOUCH
from schedapp.models.fields import to_micros
from schedapp.reports.health.stalls.stall import Stall


def is_out_of_touch(attempt: Attempt, now: datetime) -> bool:
    return attempt.state == "running" and attempt.lease_until is not None and attempt.lease_until < now


def runs_out_of_touch(now: datetime) -> list[Stall]:
    """Return the runs that have such an attempt, those that have had one for longest first."""
    rows = sql.query(
        f"""SELECT r.id, r.job_id, r.trigger_id, a.lease_until FROM schedapp_attempt a CROSS JOIN schedapp_run r
        WHERE {OUT_OF_TOUCH} AND r.id = a.run_id ORDER BY a.lease_until, a.id""",
        to_micros(now),
    )
    found: dict[int, Stall] = {}
    for row in rows:
        found.setdefault(row[0], Stall(*row))
    return list(found.values())
