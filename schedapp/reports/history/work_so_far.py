"""The durations of unfinished runs, which have none stored."""

from collections.abc import Iterable
from datetime import datetime

from schedapp.models import Run
from schedapp.models.enums import RunState
from schedapp.models.fields import from_micros, to_micros
from schedapp.models.queries.attempts import attempt_briefs
from schedapp.models.work import measure_work


def add_work_so_far(runs: Iterable[Run], now: datetime) -> None:
    """Give each running run its `duration` so far. While that grows, it is also the time since `clock_start`."""
    running, micros = {run.pk: run for run in runs if run.state == RunState.RUNNING}, to_micros(now)
    for run_id, attempts in attempt_briefs(list(running)).items():
        run = running[run_id]
        run.worked = measure_work(attempts, micros).worked
        if any(attempt.started_at and not attempt.finished_at for attempt in attempts):
            run.clock_start = from_micros(micros - (run.worked or 0))
