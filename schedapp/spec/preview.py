"""A schedule's sentence, coming fires and warnings. The command, the API and the pages all show this."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ONCE, ScheduleSpec
from schedapp.timetable.clock_effects import YEAR
from schedapp.timetable.findings import Finding
from schedapp.timetable.instants import END_OF_TIME, to_datetime, to_instant
from schedapp.timetable.lint import lint
from schedapp.timetable.table import Timetable

MAX_FIRES = 1000


@dataclass(frozen=True)
class Preview:
    spec: ScheduleSpec
    table: Timetable  # Ends where `max_fires` is used up.
    after: int
    description: str
    fires: list[datetime]
    warnings: list[Finding]


def preview(
    spec: ScheduleSpec,
    after: datetime,
    count: int = 8,
    *,
    calendars: dict[str, Any] | None = None,
    anchor: int | None = None,
    fires_used: int = 0,
    usual_seconds: float | None = None,
) -> Preview:
    """Without an `anchor`, as if first activated at `after`. `fires_used` counts towards `max_fires`."""
    if not 1 <= count <= MAX_FIRES:
        raise InvalidInput(f"a preview shows from 1 to {MAX_FIRES:,} fires", "count")
    instant = to_instant(after)
    table = spec.timetable(instant if anchor is None else anchor, calendars)
    if spec.cron == ONCE and anchor is None:
        instant -= 1  # It fires at the moment of activation.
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
