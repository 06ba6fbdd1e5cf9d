"""Measures a run's time without the part that maintenance pauses took."""

from datetime import datetime, timedelta

from django.db.models import Q

from schedapp.models import Pause, Run
from schedapp.models.enums import PauseCause
from schedapp.models.queries.stalls import WaitingRun


class MaintenanceClock:
    """Reads the pauses between two times once, to measure any number of spans that end at the second."""

    def __init__(self, earliest: datetime, end: datetime) -> None:
        pauses = Pause.objects.filter(trigger=None, cause=PauseCause.MAINTENANCE, start__lt=end)
        self._pauses = list(pauses.filter(Q(end=None) | Q(end__gt=earliest)).order_by("start"))
        self._end = end

    def seconds_since(self, start: datetime, run: Run | WaitingRun) -> float:
        elapsed = timedelta()
        for pause in self._pauses:
            # A manual run is not held by a pause that was already in force when somebody asked for it.
            is_exempt = not run.on_schedule and run.scheduled_for >= pause.start
            if not is_exempt and pause.applies_to(0, run.job_id, run.labels):
                elapsed += max(pause.start, start) - start
                start = max(start, pause.end or self._end)
        return (elapsed + (max(self._end, start) - start)).total_seconds()
