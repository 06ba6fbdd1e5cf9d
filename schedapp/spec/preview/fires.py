"""A schedule's sentence, coming fires and warnings. The command, the API and the pages all show this."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field

from schedapp.spec.base import Moment, PositiveDuration, Spec
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ONCE, ScheduleSpec
from schedapp.timetable.clock_effects import YEAR
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.lint.findings import Finding
from schedapp.timetable.moments import first_instant, parse_moment
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import get_zone

MAX_FIRES = 1000
USUAL_FIRES = 8


class PreviewRequest(Spec):
    """Which fires somebody asks to see."""

    after: Moment | None = None
    count: int = Field(USUAL_FIRES, ge=1, le=MAX_FIRES)
    takes: PositiveDuration | None = None  # How long the job usually runs.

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
    calendars: dict[str, Any] | None

    def table_with(self, changes: dict[str, Any]) -> Timetable | None:
        """If these keys were changed now. None if that leaves it no fire."""
        try:
            spec = ScheduleSpec.parse(self.spec.own_schedule() | changes)
        except InvalidInput:
            return None
        table = spec.timetable(self.after, self.calendars)
        return None if table.next_after(self.after) is None else table

    @property
    def excluded(self) -> list[Excluded]:
        """What calendars take out, a day at a time, up to the last fire shown."""
        until = to_instant(self.fires[-1]) if self.fires else self.after + YEAR
        return list(islice(self.table.excluded(self.after, until), max(len(self.fires), USUAL_FIRES)))


def preview(
    spec: ScheduleSpec,
    after: datetime,
    count: int = USUAL_FIRES,
    *,
    calendars: dict[str, Any] | None = None,
    anchor: int | None = None,
    first: datetime | None = None,
    last: datetime | None = None,
    fires_used: int = 0,
    usual_seconds: float | None = None,
) -> Preview:
    """Without an `anchor`, as if first activated at `after`.

    A trigger's `first` due time can pass some by, and its `last` is where it stopped if `max_fires` is used up.
    """
    instant = to_instant(after)
    table = spec.timetable(instant if anchor is None else anchor, calendars)
    if spec.cron == ONCE and anchor is None:
        instant -= 1  # It fires at the moment of activation.
    if first and first > after:
        table.start = max(table.start, to_instant(first))
    if spec.max_fires:
        table = ending_after(table, instant, spec.max_fires - fires_used)
        if last and fires_used >= spec.max_fires:
            table.end = min(table.end, to_instant(last))
    fires = list(map(to_datetime, islice(table.instants(instant), count)))
    shown = Preview(spec, table, instant, spec.describe(), fires, [], calendars)
    for found in lint(table, spec.own_schedule(), instant, usual_seconds):
        # Lint does not see calendars, which can leave a fixed schedule with nothing.
        shown.warnings.append(found if found.fix and shown.table_with(found.fix.changes) else replace(found, fix=None))
    return shown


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
