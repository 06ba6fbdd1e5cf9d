"""The minutes that triggers' coming runs fill, added up.

A trigger's fires are one mask with a bit for each minute, so one that fires every second costs no more than any other.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from math import ceil
from operator import add, sub
from threading import Lock
from typing import NamedTuple

from schedapp.models.timing import Timing
from schedapp.reports.upcoming.planned import Planned
from schedapp.timetable.start_minutes import start_minutes
from schedapp.timetable.tally import Tally

Timed = tuple[Planned, float]  # With the seconds that its run lasts.


class Share(NamedTuple):
    """Everything that one trigger's part of the load depends on."""

    timing: Timing
    jitter: int
    spans: tuple[tuple[int, int], ...]  # The first and last instants of due times that will run.
    minutes: int  # That a run lasts.
    at_once: int  # Runs that a minute with a fire adds; 0 if it has only one run at a time.
    is_dense: bool


class _Counted(NamedTuple):
    trigger: Planned
    seconds: float
    share: Share


class Load:
    """The totals of a span, kept between requests. Only the shares that have changed are worked out again.

    With 10,000 triggers, a week's forecast takes about 65 ms this way, and 400 ms if they are all added up afresh.
    """

    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size
        self._counted: dict[int, _Counted] = {}
        self._totals = [[0] * size] * 3
        self._since, self._lock = start, Lock()

    def of(self, triggers: list[Timed], since: int) -> tuple[list[list[int]], list[Share]]:
        """Return, for each minute, the totals of `_add_up`; and each trigger's share.

        Minutes before the instant `since` hold nothing of use.
        """
        with self._lock:
            gone, counted, has_gone_back = dict(self._counted), {}, since < self._since
            added, removed = list[Share](), list[Share]()
            for trigger, seconds in triggers:
                before = gone.pop(trigger.id, None)
                if before and before.trigger == trigger and before.seconds == seconds and not has_gone_back:
                    counted[trigger.id] = before
                    continue
                share = self._share(trigger, seconds, since)
                counted[trigger.id] = _Counted(trigger, seconds, share)
                if not before or share != before.share:
                    added.append(share)
                    if before:
                        removed.append(before.share)
            removed += (each.share for each in gone.values())
            totals = self._totals
            for shares, apply in ((added, add), (removed, sub)):
                if shares:
                    changes = _add_up(shares, self.start, self.size)
                    totals = [list(map(apply, old, change)) for old, change in zip(totals, changes, strict=True)]
            self._counted, self._totals, self._since = counted, totals, since
            return totals, [each.share for each in counted.values()]

    def _share(self, trigger: Planned, seconds: float, since: int) -> Share:
        table, walk = trigger.timing.table, trigger.walk
        minutes, at_once = min(ceil(seconds / 60) or 1, self.size), 0
        if trigger.overlap == "allow":
            at_once = max(1, ceil(table.count(walk.cursor, walk.cursor + 59) * seconds / 60 / minutes))
        first = self.start - walk.jitter
        spans = [(span.first, span.last) for span in walk.spans(first, first + self.size * 60 - 1) if not span.pause]
        if spans and spans[0][0] > first:
            # Past fires are left in where their runs are over, or each fire would change its trigger's share.
            unfinished = table.next_after(since - walk.jitter - (minutes - 1) * 60 - 1)
            if unfinished is None or unfinished >= spans[0][0]:
                spans[0] = max(first, table.start), spans[0][1]
        return Share(trigger.timing, walk.jitter, tuple(spans), minutes, at_once, trigger.is_dense)


def _add_up(shares: list[Share], start: int, size: int) -> list[Iterable[int]]:
    """Return, for each minute, the runs under way, the triggers that fire, and those of them that are not dense."""
    dense, sparse, busy, begun, ended = (Tally() for _ in range(5))
    for share, triggers in Counter(shares).items():
        starts = start_minutes(share.timing.table, share.jitter, share.spans, start, size)
        (dense if share.is_dense else sparse).add(starts, triggers)
        if share.at_once:
            begun.add(starts, share.at_once * triggers)
            ended.add(starts << share.minutes, share.at_once * triggers)
        else:
            covered = 1
            while covered < share.minutes:
                step = min(covered, share.minutes - covered)
                starts, covered = starts | starts << step, covered + step
            busy.add(starts, triggers)
    overlapping = accumulate(map(sub, begun.totals(size), ended.totals(size)))
    others = sparse.totals(size)
    return [map(add, busy.totals(size), overlapping), map(add, others, dense.totals(size)), others]
