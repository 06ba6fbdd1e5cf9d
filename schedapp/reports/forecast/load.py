"""The minutes that triggers' coming runs fill, added up.

A trigger's fires are one mask with a bit for each minute, so one that fires every second costs no more than any other.
"""

from collections.abc import Iterable
from itertools import accumulate
from math import ceil
from operator import add, sub
from threading import Lock
from typing import NamedTuple

from schedapp.reports.planned import Planned
from schedapp.reports.upcoming import Span
from schedapp.timetable.instants import END_OF_TIME
from schedapp.timetable.masks import mask_of, ones
from schedapp.timetable.table import Timetable
from schedapp.timetable.tally import Tally


class _Share(NamedTuple):
    """Everything that one trigger's part of the load depends on."""

    table: Timetable
    delay: int  # Its jitter, in whole minutes.
    spans: list[Span]  # Of due times that will run.
    minutes: int  # That a run lasts.
    at_once: int  # Runs that a minute with a fire adds; 0 if it has only one run at a time.


class Load:
    """Kept between requests. Each still reads every trigger, but only shares that differ are worked out again."""

    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size
        self._shares: dict[int, _Share] = {}
        self._running, self._starting = [0] * size, [0] * size
        self._lock = Lock()

    def of(self, triggers: Iterable[tuple[Planned, float]]) -> tuple[list[int], list[int]]:
        """For each minute, the runs under way and the triggers that fire. Each comes with its run's seconds."""
        with self._lock:
            gone, shares = dict(self._shares), {}
            added, removed = _Sum(self.start, self.size), _Sum(self.start, self.size)
            for trigger, seconds in triggers:
                share = self._share(trigger, seconds)
                if share == gone.get(trigger.id):
                    share = gone.pop(trigger.id)
                else:
                    added.add(share)
                shares[trigger.id] = share
            for share in gone.values():
                removed.add(share)
            running, starting = self._running, self._starting
            for change, apply in ((added, add), (removed, sub)):
                if change.count:
                    running = list(map(apply, running, change.running()))
                    starting = list(map(apply, starting, change.starts.totals(self.size)))
            self._shares, self._running, self._starting = shares, running, starting
            return running, starting

    def _share(self, trigger: Planned, seconds: float) -> _Share:
        table, delay = trigger.timing.table, trigger.jitter // 60 * 60
        spans = trigger.spans(self.start - delay, self.start - delay + self.size * 60 - 1)
        minutes, at_once = min(ceil(seconds / 60) or 1, self.size), 0
        if trigger.overlap == "allow":
            at_once = max(1, ceil(table.count(trigger.cursor, trigger.cursor + 59) * seconds / 60 / minutes))
        return _Share(table, delay, [span for span in spans if not span.pause], minutes, at_once)


class _Sum:
    def __init__(self, start: int, size: int) -> None:
        self.start, self.size, self.count = start, size, 0
        self.starts, self._busy, self._begun, self._ended = Tally(), Tally(), Tally(), Tally()

    def add(self, share: _Share) -> None:
        if not (starts := self._starting_minutes(share)):
            return
        self.count += 1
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

    def _starting_minutes(self, share: _Share) -> int:
        table, start = share.table, self.start - share.delay
        wanted = 0
        for first, last, _ in share.spans:
            # A minute that a span covers only in part counts if that part holds a fire.
            if first % 60:
                first = table.next_after(first - 1) or END_OF_TIME
            if (last + 1) % 60:
                last = table.last_until(last) or 0
            if first <= last:
                wanted |= ones((last - start) // 60 + 1 - (first - start) // 60) << (first - start) // 60
        return wanted and wanted & mask_of(table.rule, start, self.size, 60)
