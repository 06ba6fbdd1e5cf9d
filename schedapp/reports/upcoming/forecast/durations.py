"""How long every job's next run is expected to hold a slot."""

from datetime import datetime
from threading import Lock

from schedapp.models import sql
from schedapp.models.fields import SECOND, to_micros

_MEAN_OF = 5  # Latest runs.
_COMMIT_LAG = 60 * SECOND  # A run is recorded as finished a little after the time that it is given.
_MOST_FINISHES = 20_000  # Past this many, reading every job again is quicker.
_MEANS = f"""SELECT j.id, (SELECT CAST(avg(took) AS double precision) FROM (
        SELECT r.finished_at - r.started_at AS took FROM schedapp_run r
        WHERE r.job_id = j.id AND r.finished_at - r.started_at >= 0 ORDER BY r.scheduled_for DESC LIMIT {_MEAN_OF}
    ) latest) FROM schedapp_job j WHERE """


def expected_durations(job_ids: list[int]) -> dict[int, float]:
    """In seconds, for those of the jobs that have run."""
    return _seconds(_MEANS + "j.id IN ?", job_ids)


def _seconds(statement: str, *values: object) -> dict[int, float]:
    return {key: took / SECOND for key, took in sql.query(statement, *values) if took is not None}


class JobDurations:
    """The same for every job. Kept between requests: only jobs that have finished a run since are read again."""

    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}
        self._read_at, self._database, self._lock = 0, None, Lock()

    def at(self, now: datetime) -> dict[int, float]:
        with self._lock:
            [(database,)] = sql.query("SELECT (SELECT uuid FROM schedapp_job ORDER BY id LIMIT 1)")
            finishes = sql.query(
                "SELECT job_id FROM schedapp_run WHERE finished_at >= ? ORDER BY finished_at LIMIT ?",
                *(self._read_at - _COMMIT_LAG, _MOST_FINISHES if database == self._database else 0),
            )
            if database == self._database and len(finishes) < _MOST_FINISHES:
                self._seconds = self._seconds | expected_durations(list({job for (job,) in finishes}))
            else:
                self._seconds = _seconds(_MEANS + "true")
            self._read_at, self._database = to_micros(now), database
            return self._seconds
