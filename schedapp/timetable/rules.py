"""Rules say at which instants something is due. This is the one place that applies the clock-change policies."""

from dataclasses import dataclass
from typing import Literal, Protocol
from zoneinfo import ZoneInfo

from schedapp.timetable.instants import DAY, END_OF_TIME
from schedapp.timetable.zones import Stretch, stretch_at

OnGap = Literal["shift", "delay", "skip"]
OnRepeat = Literal["first", "second", "both"]


class Rule(Protocol):
    def next_from(self, instant: int, /) -> int | None:
        """The first match at or after `instant`."""

    def count(self, start: int, end: int, /) -> int:
        """How many matches lie from `start` up to, but not including, `end`."""


class WallPattern(Rule, Protocol):
    """The same questions, asked of wall times."""

    @property
    def frequent(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Interval:
    """Elapsed time on a fixed grid, which runs both ways from `origin`."""

    origin: int
    seconds: int

    def next_from(self, instant: int) -> int:
        return self.origin + self._before(instant) * self.seconds

    def count(self, start: int, end: int) -> int:
        return self._before(end) - self._before(start)

    def _before(self, instant: int) -> int:
        return -((self.origin - instant) // self.seconds)


@dataclass(frozen=True, slots=True)
class Once:
    """One instant or, under a `WallClock`, one wall time."""

    at: int
    frequent: bool = False

    def next_from(self, instant: int) -> int | None:
        return self.at if instant <= self.at else None

    def count(self, start: int, end: int) -> int:
        return int(start <= self.at < end)


@dataclass(slots=True)
class WallClock:
    """A wall-time pattern read on a zone's clock."""

    pattern: WallPattern
    zone: ZoneInfo
    on_gap: OnGap = "shift"
    on_repeat: OnRepeat = "first"

    def next_from(self, instant: int) -> int | None:
        searched, wall = END_OF_TIME, None  # The pattern has no match from `searched` up to `wall`.
        while instant < END_OF_TIME:
            stretch = stretch_at(self.zone, instant)
            start, end, offset, showing, gap = stretch
            if instant < start + gap and (moved := self.moved_into(stretch, instant, end)) is not None:
                own = self.pattern.next_from(instant + offset)
                return moved if own is None else min(moved, own - offset)
            if wall is None or not searched <= instant + offset <= wall:
                wall = self.pattern.next_from(searched := instant + offset)
            if showing != "once":
                if wall is not None and wall - offset < end and self.fires_in(stretch):
                    return wall - offset
                instant = end
            elif wall is None:
                break
            elif wall - offset < end:
                return wall - offset
            else:
                # No offset differs from another by two days, so nothing is due before this.
                instant = max(end, wall - offset - 2 * DAY)
        return None

    def count(self, start: int, end: int) -> int:
        total = 0
        while start < end:
            stretch = stretch_at(self.zone, start)
            stop = min(stretch.end, end)
            if stretch.gap and (moved := self.moved_into(stretch, start, stop)) is not None:
                total += 1 - self.pattern.count(moved + stretch.offset, moved + stretch.offset + 1)
            if self.fires_in(stretch):
                total += self.pattern.count(start + stretch.offset, stop + stretch.offset)
            start = stop
        return total

    def fires_in(self, stretch: Stretch) -> bool:
        """False for the pass of a repeated span that `on_repeat` leaves out."""
        return self.pattern.frequent or self.on_repeat == "both" or stretch.showing in ("once", self.on_repeat)

    def moved_into(self, stretch: Stretch, start: int, end: int) -> int | None:
        """The one instant at which the times in the gap before this stretch fire, if it is from `start` up to `end`."""
        if self.pattern.frequent or self.on_gap == "skip":
            return None
        resumes = stretch.start + stretch.offset
        skipped = self.pattern.next_from(resumes - stretch.gap)
        if skipped is None or skipped >= resumes:
            return None
        moved = skipped + stretch.gap - stretch.offset if self.on_gap == "delay" else stretch.start
        return moved if start <= moved < end else None
