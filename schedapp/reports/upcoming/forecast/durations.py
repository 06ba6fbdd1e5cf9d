"""Every job's usual duration, kept between requests: for 10,000 jobs, reading them takes longer than a forecast."""

from datetime import datetime, timedelta
from threading import Lock

from schedapp.models import Job, Run
from schedapp.reports.history.usual_times import usual_durations
from schedapp.timetable.instants import EPOCH

_COMMIT_LAG = timedelta(minutes=1)  # A run is recorded as finished a little after the time that it is given.
_MOST_FINISHES = 20_000  # Past this many, reading every job again is quicker.


class JobDurations:
    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}
        self._first_job: object = None  # Tells one database from another.
        self._read_at, self._lock = EPOCH, Lock()

    def at(self, now: datetime) -> dict[int, float]:
        """Return seconds by job id, reading again only the jobs that have finished a run since the last call."""
        with self._lock:
            first_job = Job.objects.values_list("uuid").first()
            finished = Run.objects.filter(finished_at__gte=self._read_at - _COMMIT_LAG).order_by("finished_at")
            job_ids = finished.values_list("job_id", flat=True)[:_MOST_FINISHES]
            if first_job == self._first_job and len(job_ids) < _MOST_FINISHES:
                changed, kept = list(set(job_ids)), self._seconds.copy()  # Other threads may be reading it.
                for job_id in changed:
                    kept.pop(job_id, None)
                self._seconds = kept | usual_durations(changed)
            else:
                self._seconds = usual_durations(list(Job.objects.values_list("id", flat=True)))
            self._read_at, self._first_job = now, first_job
            return self._seconds
