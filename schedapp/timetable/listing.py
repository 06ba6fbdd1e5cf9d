"""Every due time of a long span at once, which is many times quicker than asking for each in turn."""

from functools import singledispatch

from schedapp.timetable.cron.pattern import CronPattern
from schedapp.timetable.instants import DAY
from schedapp.timetable.rules import Interval, Rule, WallClock
from schedapp.timetable.table import Timetable
from schedapp.timetable.zones import stretch_at


def due_times(table: Timetable, first: int, last: int) -> list[int]:
    """List the due times from `first` to `last`, both included."""
    return _matches(table.rule, max(first, table.start), min(last, table.end) + 1)


@singledispatch
def _matches(rule: Rule, start: int, end: int) -> list[int]:
    found = []
    while start < end and (match := rule.next_from(start)) is not None and match < end:
        found.append(match)
        start = match + 1
    return found


@_matches.register
def _interval(rule: Interval, start: int, end: int) -> list[int]:
    return list(range(rule.next_from(start), end, rule.seconds))


@_matches.register
def _wall_clock(rule: WallClock, start: int, end: int) -> list[int]:
    found = []
    while start < end and (first := rule.next_from(start)) is not None and first < end:
        # The first match may be one that a gap has moved. The rest of its stretch follows the pattern.
        stretch = stretch_at(rule.zone, first)
        start, offset = min(stretch.end, end), stretch.offset
        found += [first, *[wall - offset for wall in _matches(rule.pattern, first + 1 + offset, start + offset)]]
    return found


@_matches.register
def _cron(rule: CronPattern, start: int, end: int) -> list[int]:
    times = [
        hour * 3600 + minute * 60 + second for hour in rule.hours for minute in rule.minutes for second in rule.seconds
    ]
    midnights = (day * DAY for day in rule.dates.between(start // DAY, -(-end // DAY)))
    return [wall for midnight in midnights for time in times if start <= (wall := midnight + time) < end]
