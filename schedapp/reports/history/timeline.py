"""What ran in a span of time, a lane for each job, in work that depends on the buckets and not on the runs."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from schedapp.models import Process
from schedapp.models.enums import ProcessRole, RunState
from schedapp.models.fields import to_micros
from schedapp.models.installation import STALE_AFTER
from schedapp.models.queries.history import RunBrief, run_briefs, runs_due_outside_buckets, timeline_buckets

BUCKETS = 120
MOST_COUNTED = 100
# Which run of a bucket is drawn. Any other state comes after these.
_PRECEDENCE: dict[str, int] = {RunState.FAILED: 4, RunState.RUNNING: 3, RunState.MISSED: 2, RunState.QUEUED: 1}


@dataclass(frozen=True)
class Window:
    """In microseconds. Buckets lie on a grid fixed in time, so that marks stay put as the window moves."""

    start: int
    end: int
    now: int

    @classmethod
    def around(cls, moment: datetime, length: timedelta, now: datetime) -> "Window":
        """Return a window that has `moment` 70% of the way along."""
        return cls(to_micros(moment - length * 0.7), to_micros(moment + length * 0.3), to_micros(now))

    @property
    def bucket(self) -> int:
        return (self.end - self.start) // BUCKETS

    def floor(self, micros: int) -> int:
        return micros - micros % self.bucket

    def share(self, micros: int) -> float:
        """Return how far along the window a time is, from 0 to 100."""
        return min(100.0, max(0.0, (micros - self.start) * 100 / (self.end - self.start)))


class Mark(NamedTuple):
    run: RunBrief
    start: int
    end: int
    neighbours: int  # Other records due in its bucket, counted up to `MOST_COUNTED`.


def past_marks(job_ids: list[int], window: Window) -> dict[int, list[Mark]]:
    """Return at most one mark for each job and bucket, in order of time. A failure is chosen over any other run."""
    first, last = window.floor(window.start), min(window.end, window.now)
    if not job_ids or first > last:
        return {}
    buckets = timeline_buckets(job_ids, first=first, last=last, width=window.bucket, most_counted=MOST_COUNTED + 1)
    records = {(bucket.job_id, bucket.start): bucket.records for bucket in buckets}
    run_ids = {run_id for bucket in buckets for run_id in bucket.run_ids}
    run_ids |= runs_due_outside_buckets(job_ids, first=first, last=last, earliest=first - window.bucket * BUCKETS)
    chosen: dict[tuple[int, int], tuple[tuple[int, ...], Mark]] = {}
    for run in run_briefs(list(run_ids)):
        start, end = _extent(run, window.now)
        if end < window.start or start > window.end:
            continue
        cell = run.job_id, window.floor(max(start, window.start))
        rank = _PRECEDENCE.get(run.state, 0), (end - start) // window.bucket, -start
        if cell not in chosen or rank > chosen[cell][0]:
            others = max(0, records.get((run.job_id, window.floor(run.due)), 0) - 1)
            chosen[cell] = rank, Mark(run, start, end, others)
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
    """Return the spans in which no scheduler ran, as far back as processes are remembered."""
    schedulers = Process.objects.filter(role=ProcessRole.SCHEDULER).order_by("started_at")
    uptimes = [(to_micros(start), to_micros(end)) for start, end in schedulers.values_list("started_at", "seen_at")]
    gaps, covered, grace = [], 0, STALE_AFTER // timedelta(microseconds=1)
    for start, end in [*uptimes, (window.now, window.now)]:
        if covered and start - covered > grace and start > window.start and covered < window.end:
            gaps.append((covered, start))
        covered = max(covered, end)
    return gaps
