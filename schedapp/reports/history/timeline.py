"""What ran in a span of time, a lane for each job, in work that depends on the buckets and not on the runs."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from schedapp.models import Process, sql
from schedapp.models.fields import to_micros
from schedapp.models.installation import STALE_AFTER
from schedapp.reports.history.recent import COLUMNS, RunBrief

BUCKETS = 120
MOST_COUNTED = 100
_LATEST_FINISHES = 1000
# Which run of a bucket is drawn. Any other state comes after these.
_PRECEDENCE = {"failed": 4, "running": 3, "missed": 2, "queued": 1}


@dataclass(frozen=True)
class Window:
    """In microseconds. Buckets lie on a grid fixed in time, so that marks keep their places as the window moves."""

    start: int
    end: int
    now: int

    @classmethod
    def around(cls, moment: datetime, length: timedelta, now: datetime) -> "Window":
        """With `moment` 70% of the way along."""
        return cls(to_micros(moment - length * 0.7), to_micros(moment + length * 0.3), to_micros(now))

    @property
    def bucket(self) -> int:
        return (self.end - self.start) // BUCKETS

    def floor(self, micros: int) -> int:
        return micros - micros % self.bucket

    def share(self, micros: int) -> float:
        """How far along this is, in percent, kept within the window."""
        return min(100.0, max(0.0, (micros - self.start) * 100 / (self.end - self.start)))


class Mark(NamedTuple):
    run: RunBrief
    start: int
    end: int
    neighbours: int  # Other records due in its bucket, counted up to `MOST_COUNTED`.


# For each job and bucket, the first run due, how many there are, and the last to fail and to be missed.
_PROBES = f"""WITH RECURSIVE bucket (low, high) AS (
        SELECT CAST(? AS bigint), CAST(? AS bigint) UNION ALL SELECT high, 2 * high - low FROM bucket WHERE high <= ?
    ) SELECT j.id, low,
        (SELECT count(*) FROM (SELECT 1 FROM schedapp_run WHERE job_id = j.id
            AND scheduled_for >= low AND scheduled_for < high LIMIT {MOST_COUNTED + 1}) counted),
        (SELECT id FROM schedapp_run WHERE job_id = j.id
            AND scheduled_for >= low AND scheduled_for < high ORDER BY scheduled_for LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'failed'
            AND finished_at >= low AND finished_at < high ORDER BY finished_at DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'missed'
            AND finished_at >= low AND finished_at < high ORDER BY finished_at DESC LIMIT 1)
    FROM schedapp_job j CROSS JOIN bucket WHERE j.id IN ?"""
# What reaches into the window from either side, and what is under way whenever it was due.
_EDGES = """SELECT
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND scheduled_for < ? ORDER BY scheduled_for DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND kind <> 'skip' AND scheduled_for BETWEEN ? AND ?
            ORDER BY scheduled_for DESC LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'failed' AND finished_at > ?
            ORDER BY finished_at LIMIT 1),
        (SELECT id FROM schedapp_run WHERE job_id = j.id AND state = 'missed' AND finished_at > ?
            ORDER BY finished_at LIMIT 1)
    FROM schedapp_job j WHERE j.id IN ?"""
_UNFINISHED = (
    "SELECT min(id), max(id) FROM schedapp_run WHERE job_id IN ? AND finished_at IS NULL GROUP BY job_id, state"
)
# Backfills, catch-ups and reruns are drawn when they ran, which is far from when they were due.
_FINISHES = f"""SELECT id FROM (
        SELECT id, job_id FROM schedapp_run WHERE finished_at BETWEEN ? AND ?
        ORDER BY finished_at DESC LIMIT {_LATEST_FINISHES}
    ) latest WHERE job_id IN ?"""


def past_marks(job_ids: list[int], window: Window) -> dict[int, list[Mark]]:
    """At most one for each bucket, in order of time. A bucket that holds a failure shows the failure."""
    first, last = window.floor(window.start), min(window.end, window.now)
    if not job_ids or first > last:
        return {}
    probes = sql.query(_PROBES, first, first + window.bucket, last, job_ids)
    counts = {(job, low): count for job, low, count, *_ in probes}
    found = [row[3:] for row in probes]
    found += sql.query(_EDGES, first, first - window.bucket * BUCKETS, first, last, last, job_ids)
    found += sql.query(_UNFINISHED, job_ids) + sql.query(_FINISHES, first, last, job_ids)
    keys = list({key for row in found for key in row if key})
    chosen: dict[tuple[int, int], tuple[tuple[int, ...], Mark]] = {}
    for run in map(RunBrief._make, sql.query(f"SELECT {COLUMNS} FROM schedapp_run WHERE id IN ?", keys)):
        start, end = _extent(run, window.now)
        if end < window.start or start > window.end:
            continue
        place = run.job_id, window.floor(max(start, window.start))
        rank = _PRECEDENCE.get(run.state, 0), (end - start) // window.bucket, -start
        if place not in chosen or rank > chosen[place][0]:
            others = max(0, counts.get((run.job_id, window.floor(run.due)), 0) - 1)
            chosen[place] = rank, Mark(run, start, end, others)
    lanes = defaultdict(list)
    for (job, _), (_, mark) in sorted(chosen.items()):
        lanes[job].append(mark)
    return lanes


def _extent(run: RunBrief, now: int) -> tuple[int, int]:
    if run.started:
        return run.started, run.finished or now
    if run.finished is None:
        return run.queued, now
    return run.due, run.last_due if run.count_ > 1 else run.due


def outages(window: Window) -> list[tuple[int, int]]:
    """Spans in which no scheduler ran, as far back as processes are remembered."""
    lives = Process.objects.filter(role="scheduler").order_by("started_at").values_list("started_at", "seen_at")
    gaps, covered, grace = [], 0, STALE_AFTER // timedelta(microseconds=1)
    for start, end in [*((to_micros(start), to_micros(end)) for start, end in lives), (window.now, window.now)]:
        if covered and start - covered > grace and start > window.start and covered < window.end:
            gaps.append((covered, start))
        covered = max(covered, end)
    return gaps
