"""Daily time windows: when a step may start."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from schedapp.timetable.days import weekday_of
from schedapp.timetable.instants import DAY
from schedapp.timetable.zones import first_reached, offset_at


@dataclass(frozen=True, slots=True)
class Window:
    """Seconds of the day on a zone's clock. A window that crosses midnight belongs to the weekday it opens on."""

    opens: int
    closes: int
    zone: ZoneInfo
    weekdays: frozenset[int] = frozenset(range(7))  # Monday is 0.

    def next_span(self, instant: int) -> tuple[int, int]:
        """When the window that holds `instant`, or else the next one, opens and closes."""
        day = (instant + offset_at(self.zone, instant)) // DAY - 1
        while True:
            if weekday_of(day) in self.weekdays:
                closing_day = day + (self.closes <= self.opens)
                opens = first_reached(self.zone, day * DAY + self.opens)
                closes = first_reached(self.zone, closing_day * DAY + self.closes)
                if closes > max(opens, instant):
                    return opens, closes
            day += 1
