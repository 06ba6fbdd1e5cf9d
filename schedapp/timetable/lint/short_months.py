"""Schedules that name a day which some months lack."""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from schedapp.timetable.instants import DAY, LAST_YEAR, YEAR, to_datetime
from schedapp.timetable.lint.cron_fields import Position, cron_of, field_of, with_fields
from schedapp.timetable.lint.findings import Finding, FindingKind, Fix
from schedapp.timetable.moments import first_instant, last_instant
from schedapp.timetable.rrule.parts import parse_rrule, with_parts
from schedapp.timetable.rrule.pattern import completed
from schedapp.timetable.table import Timetable
from schedapp.timetable.wording import MONTH_NAMES, join_words, ordinal
from schedapp.timetable.zones import wall_of

_ALL_MONTHS = range(1, 13)


def lint_months(table: Timetable, written: Mapping[str, Any], after: int) -> list[Finding]:
    days, months, years = _named_days(table, written)
    # A run of days such as 25-31 means "to the month's end", and still has days in every month.
    risky = sorted(day for day in days if day > 28 and day - 1 not in days)
    if not risky:
        return []
    day = risky[-1]
    short = [
        end
        for end in _month_ends(table, after)
        if end.day < day and end.month in months and (years is None or end.year in years)
    ]
    # A rule's own COUNT or UNTIL may end it first.
    if not short or (written.get("rrule") and table.rule.next_from(last_instant(short[0], table.zone)) is None):
        return []
    message = f"{short[0]:%B %Y} has no {ordinal(day)}, so that run is left out."
    if others := [MONTH_NAMES[end.month - 1] for end in short[1:] if end.month != short[0].month]:
        message += f" So are those of {join_words(others)}."
    at = max(first_instant(short[0], table.zone), after + 1)
    return [Finding(FindingKind.SHORT_MONTH, message, to_datetime(at), _fix(written, days))]


def _named_days(table: Timetable, written: Mapping[str, Any]) -> tuple[set[int], set[int], tuple[int, ...] | None]:
    """Days of the month that are asked for by number, and the months and years that they are asked for in."""
    if pattern := cron_of(written):
        dates = pattern.dates
        days = {*dates.days, *(special.day for special in dates.special_days)}
        has_fallback = "/" in field_of(pattern, Position.DAY) or 0 in days
        return set() if has_fallback else days, set(dates.months), dates.years
    if not written.get("rrule") or (parts := parse_rrule(written["rrule"])).period < DAY:
        return set(), set(), None
    parts = completed(parts, wall_of(table.start, table.zone)) if table.start else parts
    # A rule that picks among its days, or only when they fall right, does not expect one each month.
    is_selective = parts.positions or parts.weekdays or parts.year_days or parts.weeks or parts.interval > 1
    days = set() if is_selective or -1 in parts.month_days else set(parts.month_days)
    return days, set(parts.months or _ALL_MONTHS), None


def _month_ends(table: Timetable, after: int) -> Iterator[date]:
    today = to_datetime(wall_of(after, table.zone))
    for index in range(today.month - 1, today.month + 12):
        year, month = today.year + index // 12, index % 12 + 1
        if year <= LAST_YEAR:
            end = date(year, month, monthrange(year, month)[1])
            if max(after, table.start) < last_instant(end, table.zone) <= min(table.end, after + YEAR):
                yield end


def _fix(written: Mapping[str, Any], days: set[int]) -> Fix | None:
    """Replace a single day after the 28th by the month's last day. If there are several, add the last day to them."""
    late = sorted(day for day in days if day > 28)
    kept = [str(day) for day in sorted(days) if len(late) > 1 or day not in late]
    label = "Also run on the last day of the month" if len(late) > 1 else "Use the last day of the month"
    if pattern := cron_of(written):
        if not pattern.dates.special_days:
            return Fix(label, with_fields(pattern, {Position.DAY: ",".join([*kept, "L"])}))
        is_lone = field_of(pattern, Position.DAY) == f"{late[0]}W"
        return Fix("Use the last weekday of the month", with_fields(pattern, {Position.DAY: "LW"})) if is_lone else None
    changed = {"BYMONTHDAY": ",".join([*kept, "-1"])}
    if (parts := parse_rrule(written["rrule"])).freq == "YEARLY" and parts.takes_day_from_start and not parts.months:
        changed["BYMONTH"] = "2"  # The start gave the month too, and only February's length varies.
    return Fix(label, {"rrule": with_parts(written["rrule"], **changed)})
