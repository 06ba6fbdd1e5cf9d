"""The walk over a trigger's coming fires: its due times, less its pauses, up to its `max_fires`, later by its jitter.

The scheduler and everything that says what the scheduler will do use this class, so they cannot disagree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from schedapp.timetable.instants import DAY, END_OF_TIME, YEAR, to_datetime
from schedapp.timetable.table import Timetable

ON_TIME_SECONDS = 60  # A fire that no scheduler has seen so long after its start is missed.


class PausedSpan(NamedTuple):
    """A pause, as the first and last instant at which one trigger's due times get no run."""

    first: int
    last: int  # `END_OF_TIME` if the pause has no end.
    cause: str
    reason: str
    began: int  # When the pause itself starts.


class Span(NamedTuple):
    """Instants from `first` to `last`, and the pause that covers them, if any."""

    first: int
    last: int
    pause: PausedSpan | None = None


class Fire(NamedTuple):
    due: datetime
    starts: datetime  # With jitter.
    pause: PausedSpan | None  # Set if it will be skipped.


class Walk(NamedTuple):
    """A position among a trigger's due times. Make one with `Walk.at`. Times are instants, and jitter is seconds."""

    table: Timetable
    cursor: int  # The first due time that is not yet accounted for, or `END_OF_TIME`.
    jitter: int
    fires_left: int | None  # Every due time that no pause covers uses one up, whether it runs or is missed.
    pauses: Sequence[PausedSpan]

    @classmethod
    def at(
        cls,
        table: Timetable,
        cursor: int | None,
        max_fires: int | None,
        fires_used: int = 0,
        jitter: int = 0,
        pauses: Sequence[PausedSpan] = (),
        last_due: int = 0,
    ) -> "Walk":
        """If `max_fires` is used up, the walk's timetable ends at `last_due`, the due time before the cursor."""
        fires_left = None if max_fires is None else max(max_fires - fires_used, 0)
        if fires_left == 0:
            table, cursor = replace(table, end=min(table.end, last_due)), None
        if cursor is None or cursor > table.end:
            cursor = END_OF_TIME
        return cls(table, cursor, jitter, fires_left, pauses)

    @property
    def next_due(self) -> int | None:
        return None if self.cursor == END_OF_TIME else self.cursor

    def pause_at(self, due: int) -> PausedSpan | None:
        """Where pauses overlap, the one that began first is the reason."""
        if not self.pauses:
            return None
        return min((pause for pause in self.pauses if pause.first <= due <= pause.last), default=None)

    def end_by(self, last: int) -> int:
        """Return `last`, or the instant at which the schedule ends or `max_fires` is used up if that is earlier."""
        last, left = min(last, self.table.end), self.fires_left
        if left:
            for span in cut_at_pauses(self.cursor, last, self.pauses):
                first, stride = span.first, DAY
                # The strides grow, so that a limit which is near is found without counting all the way to `last`.
                while first <= span.last and not span.pause:
                    until = min(first + stride, span.last)
                    if (count := self.table.count(first, until)) >= left:
                        return self.table.nth_from(first, left, until)
                    left, first, stride = left - count, until + 1, stride * 4
        return last

    def spans(self, first: int, last: int) -> list[Span]:
        """Return the part of these instants in which due times are still to come, cut at the pauses."""
        return cut_at_pauses(max(first, self.cursor), self.end_by(last), self.pauses)

    def count(self, last: int) -> int:
        """Count the due times from the cursor to `last` that no pause covers."""
        return sum(self.table.count(span.first, span.last) for span in self.spans(0, last) if not span.pause)

    def after(self, due: int) -> "Walk":
        """Move past every due time up to `due`, in time that does not grow with how many there are."""
        if due < self.cursor:
            return self
        table, left = self.table, self.fires_left
        if left is not None and (left := left - self.count(due)) == 0:
            table = replace(table, end=self.end_by(due))
        return Walk(table, table.next_after(due) or END_OF_TIME, self.jitter, left, self.pauses)

    def reaches(self, due: int) -> bool:
        """Return whether this is one of the due times that are still to come, paused or not."""
        return self.after(due - 1).cursor == due

    def starting_after(self, instant: int) -> "Walk":
        """Move past every fire that starts by `instant`."""
        return self.after(instant - self.jitter)

    def fires(self, *, skipped_too: bool = False) -> Iterator[Fire]:
        """Yield the fires that will run. With `skipped_too`, also those that a pause with an end will skip."""
        walk = self
        stop = min((pause.first for pause in self.pauses if pause.last == END_OF_TIME), default=END_OF_TIME)
        while (due := walk.cursor) < stop:
            pause = walk.pause_at(due)
            if pause and not skipped_too:
                walk = walk.after(pause.last)
            else:
                yield Fire(to_datetime(due), to_datetime(due + self.jitter), pause)
                walk = walk.after(due)

    def timetable(self, after: int, reach: int = 0) -> Timetable:
        """Return the due times after `after`, paused or not, as a timetable that ends where `max_fires` is used up.

        That end is looked for up to `reach`, and for at least two years. A pause without an end is taken to be lifted.
        """
        table = self.table
        if self.next_due and (table.next_after(after) or END_OF_TIME) < self.cursor:
            table = replace(table, start=self.cursor)  # Such as under `wait_for_interval`.
        if self.fires_left:
            reach = min(max(reach, max(after, self.cursor) + 2 * YEAR), table.end)
            resumed = self._replace(pauses=[pause for pause in self.pauses if pause.last < END_OF_TIME])
            table = replace(table, end=resumed.after(reach).table.end)
        return table


def cut_at_pauses(first: int, last: int, pauses: Sequence[PausedSpan]) -> list[Span]:
    spans = []
    for pause in sorted(pauses):
        begins, ends = max(first, pause.first), min(last, pause.last)
        if begins <= ends:
            if first < begins:
                spans.append(Span(first, begins - 1))
            spans.append(Span(begins, ends, pause))
            first = ends + 1
    if first <= last:
        spans.append(Span(first, last))
    return spans
