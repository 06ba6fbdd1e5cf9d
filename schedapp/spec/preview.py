"""A schedule's sentence, coming fires and warnings. The command, the API and the pages all show this."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field

from schedapp.spec.base import Moment, Spec
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.schedule import ONCE, ScheduleSpec
from schedapp.timetable.clock_effects import YEAR
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.findings import Finding
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.moments import first_instant, parse_moment
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone

MAX_FIRES = 1000


class PreviewRequest(Spec):
    """Which fires somebody asks to see."""

    after: Moment | None = None
    count: int = Field(8, ge=1, le=MAX_FIRES)

    def moment(self, schedule: ScheduleSpec, now: datetime) -> datetime:
        """`after`, which is in the schedule's zone unless it has an offset."""
        return to_datetime(first_instant(parse_moment(self.after), get_zone(schedule.timezone))) if self.after else now


@dataclass(frozen=True)
class Preview:
    spec: ScheduleSpec
    table: Timetable  # Ends where `max_fires` is used up.
    after: int
    description: str
    fires: list[datetime]
    warnings: list[Finding]

    @property
    def excluded(self) -> list[Excluded]:
        """What calendars take out, a day at a time, up to the last fire shown."""
        until = to_instant(self.fires[-1]) if self.fires else self.after + YEAR
        return list(islice(self.table.excluded(self.after, until), max(len(self.fires), 8)))


def preview(
    spec: ScheduleSpec,
    after: datetime,
    count: int = 8,
    *,
    calendars: dict[str, Any] | None = None,
    anchor: int | None = None,
    first: datetime | None = None,
    fires_used: int = 0,
    usual_seconds: float | None = None,
) -> Preview:
    """Without an `anchor`, as if first activated at `after`. A trigger's `first` due time can pass some by."""
    instant = to_instant(after)
    table = spec.timetable(instant if anchor is None else anchor, calendars)
    if spec.cron == ONCE and anchor is None:
        instant -= 1  # It fires at the moment of activation.
    if first and first > after:
        table.start = max(table.start, to_instant(first))
    if spec.max_fires:
        table = ending_after(table, instant, spec.max_fires - fires_used)
    fires = list(map(to_datetime, islice(table.instants(instant), count)))
    warnings = lint(table, spec.own_schedule(), instant, usual_seconds)
    return Preview(spec, table, instant, spec.describe(), fires, warnings)


def ending_after(table: Timetable, after: int, fires: int) -> Timetable:
    """The same due times, stopping after so many more. A stop beyond what any preview reaches is left out."""
    if fires <= MAX_FIRES:
        return replace(table, end=max(islice(table.instants(after), max(fires, 0)), default=min(after, table.end)))
    reach = min(after + YEAR, END_OF_TIME - 1)
    if table.count(after + 1, reach) < fires:
        return table
    return replace(table, end=table.nth_from(after + 1, fires, reach))


def calendar_for(holidays: list[str], weekends: bool) -> CalendarSpec:
    """A calendar named for what it leaves out, for somebody who has picked that rather than declared it."""
    days: dict[str, Any] = {key: value for key, value in (("holidays", holidays), ("weekends", weekends)) if value}
    places = CalendarSpec.parse({"name": "picked", **days}).holidays
    words = [f"{'+'.join(places)} holidays"] * bool(places) + ["weekends"] * weekends
    return CalendarSpec.parse({"name": " and ".join(words), **days})
