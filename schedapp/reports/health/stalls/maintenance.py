"""Measures a run's time without the part that maintenance pauses took."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q

from schedapp.models import Pause, Run
from schedapp.models.enums import PauseCause, RunKind
from schedapp.reports.health.stalls.stall import Stall


class MaintenanceClock:
    """Reads the pauses that held the runs of some stalls once, to measure any number of their spans up to `end`."""

    def __init__(self, stalls: Sequence[Stall], end: datetime) -> None:
        is_relevant = Q(end=None) | Q(end__gt=min(stall.since for stall in stalls))
        pauses = Pause.objects.filter(is_relevant, trigger=None, cause=PauseCause.MAINTENANCE, start__lt=end)
        self._pauses, self._end = list(pauses.order_by("start")), end
        self._runs: dict[int, Any] = {}
        if self._pauses:
            runs = Run.objects.filter(id__any=[stall.run_id for stall in stalls])
            rows = runs.values_list("id", "job_id", "labels", "kind", "scheduled_for", "settings", named=True)
            self._runs = {run.id: run for run in rows}

    def seconds_since(self, start: datetime, run_id: int) -> float:
        elapsed, run = timedelta(), self._runs.get(run_id)
        for pause in self._pauses:
            # A manual run is not held by a pause that was already in force when somebody asked for it.
            is_exempt = (
                run
                and run.kind == RunKind.MANUAL
                and run.scheduled_for >= pause.start
                and "delayed" not in run.settings
            )
            if run and not is_exempt and pause.applies_to(0, run.job_id, run.labels):
                elapsed += max(pause.start, start) - start
                start = max(start, pause.end or self._end)
        return (elapsed + (max(self._end, start) - start)).total_seconds()
