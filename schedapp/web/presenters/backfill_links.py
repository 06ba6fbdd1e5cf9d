"""Addresses of dry runs that make up for due times without a run."""

from datetime import datetime
from urllib.parse import urlencode

from django.urls import reverse

from schedapp.models import Run
from schedapp.models.enums import RunKind


def backfill_url(trigger_id: int, first: datetime, last: datetime) -> str:
    span = {"from": f"{first:%Y-%m-%dT%H:%M:%SZ}", "to": f"{last:%Y-%m-%dT%H:%M:%SZ}"}
    return f"{reverse('schedapp:backfill-new', args=[trigger_id])}?{urlencode(span, safe=':')}"


def backfill_offer(run: Run) -> str:
    """Return the link that makes up for a skip, or nothing for another run or a deleted trigger's."""
    if run.kind != RunKind.SKIP or run.trigger is None or run.trigger.deleted_at:
        return ""
    return backfill_url(run.trigger.pk, run.scheduled_for, run.interval_end)
