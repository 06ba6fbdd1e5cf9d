"""A schedule's sentence, coming fires and warnings. The command, the API and the pages all show this."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field

from schedapp.spec.base import Moment, PositiveDuration, Spec
from schedapp.spec.calendar import CalendarSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ONCE, ScheduleSpec
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.instants import YEAR, to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.lint.findings import Finding
from schedapp.timetable.moments import first_instant, parse_moment
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import Walk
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
    walk: Walk
    table: Timetable  # Ends where `max_fires` is used up.
    after: int
    description: str
    fires: list[datetime]
    warnings: list[Finding]
    calendars: dict[str, Any] | None

    def table_with(self, changes: dict[str, Any]) -> Timetable | None:
        """Return the due times if these keys were changed now, or None if that leaves no fire."""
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
    fires_used: int = 0,
    walk: Walk | None = None,
    usual_seconds: float | None = None,
) -> Preview:
    """Without an `anchor`, the schedule is read as if first activated at `after`. `walk` is a stored trigger's."""
    instant = to_instant(after)
    if walk is None:
        table = spec.timetable(instant if anchor is None else anchor, calendars)
        if spec.cron == ONCE and anchor is None:
            instant -= 1  # It fires at the moment of activation.
        walk = Walk.at(table, table.next_after(instant), spec.max_fires, fires_used)
    walk = walk.after(instant)
    dues = list(islice(walk.table.instants(walk.cursor - 1), count))
    table = walk.timetable(instant, reach=max(dues, default=0))
    fires = [to_datetime(due) for due in dues if due <= table.end]
    shown = Preview(spec, walk, table, instant, spec.describe(), fires, [], calendars)
    shown.warnings.extend(lint(table, spec.own_schedule(), instant, usual_seconds, shown.table_with))
    return shown


def calendar_for(holidays: list[str], weekends: bool) -> CalendarSpec:
    """A calendar named for what it leaves out, for somebody who has picked that rather than declared it."""
    days: dict[str, Any] = {key: value for key, value in (("holidays", holidays), ("weekends", weekends)) if value}
    places = CalendarSpec.parse({"name": "picked", **days}).holidays
    return CalendarSpec.parse({"name": picked_name(places, weekends), **days})


def picked_name(places: list[str], weekends: bool) -> str:
    words = [f"{'+'.join(places)} holidays" if places else "", "weekends" if weekends else ""]
    return " and ".join(filter(None, words))
