"""Addresses of dry runs that make up for due times without a run."""

from datetime import datetime
from urllib.parse import urlencode

from django.urls import reverse

from schedapp.models import Run


def backfill_url(trigger_id: int, first: datetime, last: datetime) -> str:
    span = {"from": f"{first:%Y-%m-%dT%H:%M:%SZ}", "to": f"{last:%Y-%m-%dT%H:%M:%SZ}"}
    return f"{reverse('schedapp:backfill-new', args=[trigger_id])}?{urlencode(span, safe=':')}"


def backfill_offer(run: Run) -> str:
    """For a skip, while its trigger exists."""
    if run.kind != "skip" or run.trigger is None or run.trigger.deleted_at:
        return ""
    return backfill_url(run.trigger.pk, run.scheduled_for, run.interval_end)
