"""Triggers as the list, the search and a trigger's own page show them."""

from dataclasses import dataclass
from datetime import datetime

from schedapp.models import Pause, Trigger
from schedapp.reports.history.recent import recent_runs
from schedapp.reports.upcoming.fires import Pauses, next_fire
from schedapp.web.charts.run_marks import RECENT, Painter


@dataclass(frozen=True)
class TriggerRow:
    trigger: Trigger
    sentence: str
    expression: str
    zone: str
    next_at: datetime | None
    hold: Pause | None  # A maintenance pause or a suspension that is in force.
    bars: str


def trigger_rows(ids: list[int], now: datetime, pauses: Pauses | None = None) -> list[TriggerRow]:
    """In the order given, with the same few queries however many there are."""
    triggers = Trigger.objects.select_related("job", "schedule").in_bulk(ids)
    pauses, recent, painter = pauses or Pauses(now), recent_runs("trigger_id", ids, RECENT), Painter()
    rows = []
    for trigger in (triggers[key] for key in ids):
        spec = trigger.timing().spec if trigger.is_readable() else None
        words = (spec.describe(), _written(spec.kind, spec.expression), spec.timezone) if spec else _UNREADABLE
        next_at, bars = next_fire(trigger, now, pauses), painter.recent(recent[trigger.pk])
        rows.append(TriggerRow(trigger, *words, next_at, pauses.hold_on(trigger, now), bars))
    return rows


_UNREADABLE = ("Its stored schedule cannot be read", "", "")


def _written(kind: str, expression: str) -> str:
    return f"{kind} {expression}" if kind in ("every", "at") else expression
