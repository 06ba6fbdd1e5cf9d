"""Measures a run's time without the part that maintenance pauses took."""

import json
from dataclasses import dataclass

from django.db.models import Q

from schedapp.models import Pause, Run
from schedapp.models.fields import SECOND, from_micros, to_json, to_micros

# Selects a `TimedRun` from the run `r`.
TIMED_RUN = """r.id, r.job_id, r.trigger_id, r.labels,
    CASE WHEN r.kind = 'manual' THEN r.scheduled_for END AS requested_at"""


@dataclass(slots=True)
class TimedRun:
    """A run, with what decides which pauses hold it."""

    run_id: int
    job_id: int
    trigger_id: int | None
    labels: str  # As JSON.
    requested_at: int | None  # For a manual run, which no pause that began earlier holds.

    @staticmethod
    def of(run: Run) -> "TimedRun":
        requested_at = None if run.on_schedule else to_micros(run.scheduled_for)
        return TimedRun(run.pk, run.job_id, run.trigger_id, to_json(run.labels), requested_at)


class MaintenanceClock:
    """Reads the pauses between two times once, to measure any number of spans that end at the second."""

    def __init__(self, earliest: int, end: int) -> None:
        pauses = Pause.objects.filter(trigger=None, cause="maintenance", start__lt=from_micros(end))
        recent = pauses.filter(Q(end=None) | Q(end__gt=from_micros(earliest))).order_by("start")
        self._end = end
        self._spans = [(to_micros(pause.start), to_micros(pause.end) if pause.end else end, pause) for pause in recent]

    def seconds_since(self, start: int, run: TimedRun) -> float:
        micros = 0
        for begins, ends, pause in self._spans:
            is_exempt = run.requested_at is not None and run.requested_at >= begins
            if not is_exempt and pause.applies_to(0, run.job_id, json.loads(run.labels) if pause.label else {}):
                micros += max(begins - start, 0)
                start = max(start, ends)
        return (micros + max(self._end - start, 0)) / SECOND
