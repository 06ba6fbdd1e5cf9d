"""Warns of a schedule that outlasts what is known of its holidays."""

from collections.abc import Iterator
from datetime import date

from schedapp.timetable.days import day_start, to_day
from schedapp.timetable.instants import YEAR, to_datetime
from schedapp.timetable.lint.findings import Finding, FindingKind
from schedapp.timetable.public_holidays import last_known_year
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import local_moment

_LOOK_AHEAD = 5 * YEAR  # Most places' data ends in 2100, which is not worth a warning.


def lint_holidays(table: Timetable, after: int) -> Iterator[Finding]:
    for place in table.holiday_places:
        year = last_known_year(place)
        unknown_from = day_start(table.zone, to_day(date(year + 1, 1, 1)))
        if unknown_from < after + _LOOK_AHEAD and (due := table.next_after(max(after, unknown_from - 1))) is not None:
            message = (
                f"The holidays of {place} are known only to the end of {year}. From {local_moment(due, table.zone)} "
                "this fires on them too. Upgrade the holidays package, or add them as blackouts."
            )
            yield Finding(FindingKind.HOLIDAYS_END, message, to_datetime(due))
