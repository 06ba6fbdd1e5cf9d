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
from schedapp.timetable.instants import END_OF_TIME
from schedapp.timetable.masks import mask_of, ones
from schedapp.timetable.table import Timetable
from schedapp.timetable.tally import Tally

Timed = tuple[Planned, float]  # With the seconds that its run lasts.


class Share(NamedTuple):
    """Everything that one trigger's part of the load depends on."""

    table: Timetable
    delay: int  # Its jitter, in whole minutes.
    spans: tuple[tuple[int, int], ...]  # The first and last instants of due times that will run.
    minutes: int  # That a run lasts.
    at_once: int  # Runs that a minute with a fire adds; 0 if it has only one run at a time.


class Load:
    """Kept between requests. Each still reads every trigger, but only shares that differ are worked out again."""

    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size
        self._counted: dict[int, tuple[Planned, float, Share]] = {}
        self._running, self._starting = [0] * size, [0] * size
        self._since, self._lock = start, Lock()

    def of(self, triggers: list[Timed], since: int) -> tuple[list[list[int]], list[Share]]:
        """For each minute, the runs under way and the triggers that fire; and each trigger's share.

        Minutes before the instant `since` hold nothing of use.
        """
        with self._lock:
            gone, counted, has_gone_back = dict(self._counted), {}, since < self._since
            added, removed = list[Share](), list[Share]()
            for trigger, seconds in triggers:
                before = gone.pop(trigger.id, None)
                if before and _is_same(before[0], trigger) and before[1] == seconds and not has_gone_back:
                    counted[trigger.id] = before
                    continue
                share = self._share(trigger, seconds, since)
                counted[trigger.id] = trigger, seconds, share
                if not before or share != before[2]:
                    added.append(share)
                    removed += before[2:] if before else ()
            removed += (share for _, _, share in gone.values())
            running, starting = self._running, self._starting
            for shares, apply in ((added, add), (removed, sub)):
                if shares:
                    change = _Sum(self.start, self.size, shares)
                    running = list(map(apply, running, change.running()))
                    starting = list(map(apply, starting, change.starts.totals(self.size)))
            self._counted, self._running, self._starting, self._since = counted, running, starting, since
            return [running, starting], [share for _, _, share in counted.values()]

    def _share(self, trigger: Planned, seconds: float, since: int) -> Share:
        table, delay = trigger.timing.table, trigger.jitter // 60 * 60
        minutes, at_once = min(ceil(seconds / 60) or 1, self.size), 0
        if trigger.overlap == "allow":
            at_once = max(1, ceil(table.count(trigger.cursor, trigger.cursor + 59) * seconds / 60 / minutes))
        first = self.start - delay
        spans = [span[:2] for span in trigger.spans(first, first + self.size * 60 - 1) if not span.pause]
        if spans and spans[0][0] > first:
            # Past fires are left in where their runs are over, or each fire would change its trigger's share.
            unfinished = table.next_after(since - delay - (minutes - 1) * 60 - 1)
            if unfinished is None or unfinished >= spans[0][0]:
                spans[0] = max(first, table.start), spans[0][1]
        return Share(table, delay, tuple(spans), minutes, at_once)


def _is_same(one: Planned, other: Planned) -> bool:
    # Django compares pauses by their keys alone, and a pause can be ended early.
    return one is other or (
        one == other
        and all((a.start, a.end) == (b.start, b.end) for a, b in zip(one.pauses, other.pauses, strict=True))
    )


class _Sum:
    def __init__(self, start: int, size: int, shares: list[Share]) -> None:
        self.start, self.size = start, size
        self.starts, self._busy, self._begun, self._ended = Tally(), Tally(), Tally(), Tally()
        for share in shares:
            self._add(share)

    def _add(self, share: Share) -> None:
        if not (starts := self._starting_minutes(share)):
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

    def _starting_minutes(self, share: Share) -> int:
        table, start = share.table, self.start - share.delay
        wanted = 0
        for first, last in share.spans:
            # A minute that a span covers only in part counts if that part holds a fire.
            if first % 60:
                first = table.next_after(first - 1) or END_OF_TIME
            if (last + 1) % 60:
                last = table.last_until(last) or 0
            if first <= last:
                wanted |= ones((last - start) // 60 + 1 - (first - start) // 60) << (first - start) // 60
        return wanted and wanted & mask_of(table.rule, start, self.size, 60)
