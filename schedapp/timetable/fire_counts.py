"""How many fires start in each of a row of periods. `edges` are the periods' bounds: whole minutes that ascend."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from schedapp.timetable.start_minutes import fires_once_a_minute_at_most, start_minutes
from schedapp.timetable.table import Timetable
from schedapp.timetable.tally import Tally


class Fires(NamedTuple):
    table: Timetable
    jitter: int
    spans: Sequence[tuple[int, int]]  # The first and last instants of the due times that count.


def count_fires(all_fires: Iterable[Fires], edges: Sequence[int]) -> list[int]:
    """Most timetables are added up as masks of minutes. Only those that can fire twice in one are counted in turn."""
    start, size = edges[0], (edges[-1] - edges[0]) // 60
    counts, tally = [0] * (len(edges) - 1), Tally()
    for table, jitter, spans in all_fires:
        within = [(max(first, start - jitter), min(last, edges[-1] - 1 - jitter)) for first, last in spans]
        if fires_once_a_minute_at_most(table):
            tally.add(start_minutes(table, jitter, within, start, size))
            continue
        for first, last in within:
            while (due := table.next_after(first - 1)) is not None and due <= last:
                period = bisect_right(edges, due + jitter) - 1
                first = edges[period + 1] - jitter
                counts[period] += table.count(due, min(last, first - 1))
    by_minute = sum_by_period(tally.totals(size), start, edges)
    return [count + more for count, more in zip(counts, by_minute, strict=True)]


def sum_by_period(by_minute: list[int], start: int, edges: Sequence[int]) -> list[int]:
    """`by_minute` begins at the instant `start`."""
    return [sum(by_minute[low:high]) for low, high in pairwise(max(0, (edge - start) // 60) for edge in edges)]
