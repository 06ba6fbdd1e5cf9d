"""Triggers as the list, the search and a trigger's own page show them."""

from dataclasses import dataclass
from datetime import datetime

from schedapp.models import Pause, Trigger
from schedapp.models.queries.history import recent_runs
from schedapp.models.trigger_status import TriggerStatus
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.web.charts.run_marks import RECENT, Painter


@dataclass(frozen=True)
class TriggerRow:
    trigger: Trigger
    sentence: str
    expression: str
    zone: str
    status: TriggerStatus
    next_at: datetime | None
    hold: Pause | None  # A maintenance pause or a suspension that is in force.
    bars: str


def trigger_rows(ids: list[int], now: datetime, pauses: Pauses | None = None) -> list[TriggerRow]:
    """Return rows in the order given, with the same few queries however many there are."""
    triggers = Trigger.objects.select_related("job", "schedule").prefetch_related("job__team").in_bulk(ids)
    pauses, recent, painter = pauses or Pauses(now), recent_runs("trigger_id", ids, RECENT), Painter()
    rows = []
    for trigger in (triggers[key] for key in ids):
        spec = trigger.timing().spec if trigger.is_readable() else None
        rows.append(
            TriggerRow(
                trigger=trigger,
                sentence=trigger.describe() if spec else "Its stored schedule cannot be read",
                expression=spec.expression if spec else "",
                zone=spec.timezone if spec else "",
                status=pauses.status(trigger, now),
                next_at=next_fire(trigger, now, pauses),
                hold=pauses.hold_on(trigger, now),
                bars=painter.recent(recent[trigger.pk]),
            )
        )
    return rows
