"""How long each step took in its job's latest successes."""

from typing import NamedTuple

from schedapp.models.queries.estimates import StepRecord, step_records
from schedapp.models.queries.history import recent_successes
from schedapp.reports.history.job_statistics import SAMPLE
from schedapp.reports.history.usual_times import usual_of


class Took(NamedTuple):
    """In microseconds."""

    queued: int = 0  # For a worker or a pool.
    worked: int = 0  # From its first start to its last end, so with its retries and the delays between them.


class History:
    def __init__(self, job_ids: list[int], most: int) -> None:
        run_ids = recent_successes("id", job_ids, most=most, among=SAMPLE)
        records = step_records([run_id for own in run_ids.values() for run_id in own])
        self._runs = {
            job_id: [{step: _took(record) for step, record in records[run_id].items()} for run_id in own]
            for job_id, own in run_ids.items()
        }
        self._usual: dict[tuple[int, str], Took] = {}

    def successes(self, job_id: int) -> int:
        return len(self._runs.get(job_id, ()))

    def took(self, job_id: int, step: str, replay: int | None = None) -> Took:
        """Return what is usual; or, with `replay`, the step's times that many successes ago. A new step has none."""
        runs = self._runs.get(job_id, [])
        if replay is not None and runs and (then := runs[replay % len(runs)].get(step)):
            return then
        if (job_id, step) not in self._usual:
            past = [run[step] for run in runs if step in run]
            self._usual[job_id, step] = Took(*(int(usual_of(list(times))) for times in zip(*past, strict=True)))
        return self._usual[job_id, step]


def _took(record: StepRecord) -> Took:
    ended = record.finished_at or 0
    if record.first_started_at is None:  # It took no worker, as an approval does.
        return Took(0, max(ended - record.queued_at, 0))
    queued = record.first_started_at - max(record.queued_at, record.not_before or 0)
    return Took(max(queued, 0), max(ended - record.first_started_at, 0))
