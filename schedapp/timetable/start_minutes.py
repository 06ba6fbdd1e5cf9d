"""The minutes in which a timetable's fires start, once jitter has moved them, as the bits of one integer."""

from collections.abc import Iterable

from schedapp.timetable.clock_effects import unfiltered_rule
from schedapp.timetable.cron.pattern import CronPattern
from schedapp.timetable.instants import DAY, END_OF_TIME
from schedapp.timetable.masks import mask_by_search, mask_of, ones
from schedapp.timetable.rrule.pattern import Recurrence
from schedapp.timetable.rules import Interval, WallClock
from schedapp.timetable.table import Timetable


def start_minutes(table: Timetable, jitter: int, spans: Iterable[tuple[int, int]], start: int, size: int) -> int:
    """Set bit `n` if a fire that is due within `spans` starts in the `n`th of `size` minutes from `start`."""
    origin, wanted = start - jitter, 0
    for first, last in spans:
        # A minute that a span covers only in part counts if that part holds a fire.
        if (first - origin) % 60:
            first = table.next_after(first - 1) or END_OF_TIME
        if (last + 1 - origin) % 60:
            last = table.last_until(last) or 0
        if first <= last:
            low, high = (first - origin) // 60, (last - origin) // 60
            wanted |= ones(high + 1 - low) << low
    return wanted and wanted & _minutes_from(table, origin, size)


def fires_once_a_minute_at_most(table: Timetable) -> bool:
    """Return False if that is not certain."""
    return table.rule.seconds >= 60 if isinstance(table.rule, Interval) else len(_seconds_of_minute(table)) == 1


def repeats_weekly(table: Timetable) -> bool:
    """Return whether each week is certain to be like the last, within its bounds and while no clocks change."""
    if type(rule := table.rule) is WallClock and type(rule.pattern) is CronPattern:
        dates = rule.pattern.dates
        return len(dates.days) == 31 and len(dates.months) == 12 and not dates.special_weekdays and dates.years is None
    return type(rule) is Interval and 7 * DAY % rule.seconds == 0


def _minutes_from(table: Timetable, origin: int, size: int) -> int:
    """As `mask_of` in minutes, for an `origin` that need not be on a whole minute."""
    rule, offset = table.rule, origin % 60
    if not offset or isinstance(rule, Interval):
        return mask_of(rule, origin, size, 60)
    if not (seconds := _seconds_of_minute(table)):
        return mask_by_search(rule, origin, size, 60)
    by_clock = mask_of(rule, origin - offset, size + 1, 60)
    # A fire before the offset belongs to the minute that began in the clock's previous one.
    return (by_clock >> 1 if min(seconds) < offset else 0) | (by_clock if max(seconds) >= offset else 0)


def _seconds_of_minute(table: Timetable) -> tuple[int, ...]:
    """Return the seconds at which every minute that has a fire has one, or nothing if they vary."""
    rule = unfiltered_rule(table)
    if isinstance(rule, WallClock) and isinstance(pattern := rule.pattern, CronPattern | Recurrence):
        if isinstance(pattern, CronPattern):
            seconds = pattern.seconds
        else:
            seconds = pattern.parts.seconds if pattern.parts.period >= 60 and not pattern.parts.positions else ()
        # A fire that a gap in the clock has shifted is on a whole minute.
        return seconds if pattern.frequent or seconds == (0,) else ()
    return ()
