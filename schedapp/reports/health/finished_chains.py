"""Finds the chains that have nothing left to do, so that only the others' deadlines need to be judged in full."""

from datetime import datetime

from schedapp.models.queries.deadlines import idle_followers, latest_due_times
from schedapp.reports.upcoming.chains.links import Links


def caught_up(links: Links, now: datetime) -> list[int]:
    """Return the `after` triggers with a deadline that have succeeded for the latest due time of every job upstream."""
    if not links.follows or not (followers := idle_followers(now)):
        return []
    latest = latest_due_times(list(links.with_upstream(each.job_id for each in followers)), now)
    return [
        trigger_id
        for trigger_id, job_id, anchor, success in followers
        if latest[job_id] <= success
        and max(map(latest.__getitem__, links.with_upstream([job_id]))) <= max(success, anchor)
    ]
