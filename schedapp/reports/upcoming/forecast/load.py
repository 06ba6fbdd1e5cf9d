"""The minutes that triggers' coming runs fill, added up.

A trigger's fires are one mask with a bit for each minute, so one that fires every second costs no more than any other.
"""

from collections.abc import Iterable
from itertools import accumulate
from math import ceil
from operator import add, sub
from threading import Lock
from typing import NamedTuple

from schedapp.reports.upcoming.planned import Planned
from schedapp.timetable.start_minutes import start_minutes
from schedapp.timetable.table import Timetable
from schedapp.timetable.tally import Tally

Timed = tuple[Planned, float]  # With the seconds that its run lasts.


class Share(NamedTuple):
    """Everything that one trigger's part of the load depends on."""

    table: Timetable
    jitter: int
    spans: tuple[tuple[int, int], ...]  # The first and last instants of due times that will run.
    minutes: int  # That a run lasts.
    at_once: int  # Runs that a minute with a fire adds; 0 if it has only one run at a time.


class _Counted(NamedTuple):
    trigger: Planned
    seconds: float
    share: Share


class Load:
    """The totals of a span, kept between requests. Only the shares that have changed are worked out again.

    With 10,000 triggers, adding them all up afresh takes about eight times as long.
    """

    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size
        self._counted: dict[int, _Counted] = {}
        self._running, self._starting = [0] * size, [0] * size
        self._since, self._lock = start, Lock()

    def of(self, triggers: list[Timed], since: int) -> tuple[list[list[int]], list[Share]]:
        """Return, for each minute, the runs under way and the triggers that fire; and each trigger's share.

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
            running, starting = self._running, self._starting
            for shares, apply in ((added, add), (removed, sub)):
                if shares:
                    change = _Sum(self.start, self.size, shares)
                    running = list(map(apply, running, change.running()))
                    starting = list(map(apply, starting, change.starts.totals(self.size)))
            self._counted, self._running, self._starting, self._since = counted, running, starting, since
            return [running, starting], [each.share for each in counted.values()]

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
        return Share(table, walk.jitter, tuple(spans), minutes, at_once)


class _Sum:
    def __init__(self, start: int, size: int, shares: list[Share]) -> None:
        self.start, self.size = start, size
        self.starts, self._busy, self._begun, self._ended = Tally(), Tally(), Tally(), Tally()
        for share in shares:
            self._add(share)

    def _add(self, share: Share) -> None:
        if not (starts := start_minutes(share.table, share.jitter, share.spans, self.start, self.size)):
            return
        self.starts.add(starts)
        if share.at_once:
            self._begun.add(starts, share.at_once)
            self._ended.add(starts << share.minutes, share.at_once)
            return
        covered = 1
        while covered < share.minutes:
            step = min(covered, share.minutes - covered)
            starts, covered = starts | starts << step, covered + step
        self._busy.add(starts)

    def running(self) -> Iterable[int]:
        overlapping = accumulate(map(sub, self._begun.totals(self.size), self._ended.totals(self.size)))
        return map(add, self._busy.totals(self.size), overlapping)
