"""Running attempts whose worker has not renewed their lease. Their jobs may well be running still."""

from datetime import datetime

from schedapp.models import Attempt
from schedapp.models.enums import AttemptState
from schedapp.reports.health.stalls.stall import Stall


def is_out_of_touch(attempt: Attempt, now: datetime) -> bool:
    return attempt.state == AttemptState.RUNNING and attempt.lease_until is not None and attempt.lease_until < now


def runs_out_of_touch(now: datetime) -> list[Stall]:
    """Return the runs that have an attempt out of touch, those that have had one for longest first."""
    attempts = Attempt.objects.out_of_touch(now).order_by("lease_until", "id")
    found: dict[int, Stall] = {}
    for run_id, job_id, trigger_id, since in attempts.values_list("run", "run__job", "run__trigger", "lease_until"):
        found.setdefault(run_id, Stall(run_id, job_id, trigger_id, since or now))
    return list(found.values())
