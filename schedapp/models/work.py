"""A run's duration: the time for which at least one of its steps was under way. Times are in microseconds.

Waits before and between attempts do not count. Automatic retries do, and attempts that a clear has replaced do not.
A marked step keeps the time of the attempts that the mark overruled.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

MARKED = "Marked "  # How the reason of a mark begins.
REACHED_RUN_TIMEOUT = "The run reached its run_timeout"  # Likewise, for the attempts that this cancels.


class AttemptBrief(NamedTuple):
    step: str
    number: int
    retries_used: int
    current: bool
    state: str
    reason: str
    started_at: int | None
    finished_at: int | None  # For a lost attempt, when it was last known to be running.

    @property
    def is_mark(self) -> bool:
        """Only the reason tells a mark from other attempts that end without starting, such as a `wait_for`."""
        return self.started_at is None and self.reason.startswith(MARKED)


class Work(NamedTuple):
    worked: int | None = None  # Unset if no step started.
    marked_at: int | None = None  # When the latest mark that still stands was made.


def measure_work(attempts: Iterable[AttemptBrief], now: int) -> Work:
    """Measure one run from all its attempts. An unfinished attempt counts until `now`."""
    spans_by_step: dict[str, list[tuple[int, int]]] = defaultdict(list)
    standing, marks = set(), []
    for attempt in sorted(attempts, key=lambda attempt: attempt.number):
        if attempt.current:
            standing.add(attempt.step)
        if attempt.is_mark:
            marks += [attempt.finished_at] if attempt.current and attempt.finished_at else []
        elif not attempt.retries_used:
            spans_by_step[attempt.step] = []
        if attempt.started_at is not None:
            spans_by_step[attempt.step].append((attempt.started_at, attempt.finished_at or now))
    spans = sorted(span for step in standing for span in spans_by_step[step])
    worked = counted_until = 0
    for start, end in spans:
        worked += max(0, end - max(start, counted_until))
        counted_until = max(counted_until, end)
    return Work(worked if spans else None, max(marks, default=None))
