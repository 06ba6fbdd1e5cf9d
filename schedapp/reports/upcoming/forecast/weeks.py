"""The load of any span. Most schedules do the same every week, so one week is worked out and repeated.

With 10,000 triggers, that makes a week that nobody has looked at yet take about 75 ms instead of 360.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import chain, cycle, islice
from operator import add, sub
from zoneinfo import ZoneInfo

from schedapp.models.scope import Scope
from schedapp.reports.upcoming.forecast.load import Load, Share, Timed
from schedapp.reports.upcoming.planned import Planned
from schedapp.timetable.instants import DAY
from schedapp.timetable.rules import Interval
from schedapp.timetable.zones import stretch_at

_WEEK = 7 * DAY
_FURTHEST = 400 * DAY  # Beyond this, looking for clock changes would cost more than it saves.
_LEAD_IN = 2 * DAY  # The rest of today, and a day for runs that reach into the week that is repeated.


def load_between(triggers: list[Timed], now: int, start: int, end: int, scope: Scope, part: object) -> list[list[int]]:
    """Return, for each minute, the totals of a `Load`. The times are whole minutes.

    `part` is a name for the triggers, if they are only some of the scope's.
    """
    today = now // DAY * DAY
    near = today, today + _LEAD_IN + _WEEK
    # Whole days, so that the same load serves all day; and one before, for runs that reach into the span.
    far = max(now, start - DAY) // DAY * DAY, -(-end // DAY) * DAY

    def minutes(days: tuple[int, int], totals: list[int]) -> list[int]:
        return totals[(start - days[0]) // 60 : (end - days[0]) // 60]

    def repeated(totals: list[int]) -> list[int]:
        lead_in, week = totals[: _LEAD_IN // 60], totals[_LEAD_IN // 60 :]
        first = (start - today) // 60
        skipped = first if first < len(lead_in) else len(lead_in) + (first - len(lead_in)) % len(week)
        return list(islice(chain(lead_in, cycle(week)), skipped, skipped + (end - start) // 60))

    totals, shares = _loads(near, scope)[part].of(triggers, now)
    if end <= near[1]:
        return [minutes(near, each) for each in totals]
    repeats = _repeats(today, end)
    others = [timed for timed, share in zip(triggers, shares, strict=True) if not repeats(timed[0], share)]
    if not others:
        return [repeated(each) for each in totals]
    if len(others) * 2 > len(triggers):
        return [minutes(far, each) for each in _loads(far, scope)[part].of(triggers, now)[0]]
    (wrong, _), (right, _) = (_loads(days, scope, only_irregular=True)[part].of(others, now) for days in (near, far))
    return [
        list(map(add, repeated(list(map(sub, whole, theirs))), minutes(far, instead)))
        for whole, theirs, instead in zip(totals, wrong, right, strict=True)
    ]


@lru_cache(maxsize=12)
def _loads(days: tuple[int, int], scope: Scope, only_irregular: bool = False) -> dict[object, Load]:
    """`scope` and `only_irregular` are part of the cache's key, so that each choice of triggers has its own totals."""
    return defaultdict(lambda: Load(days[0], (days[1] - days[0]) // 60))


def _repeats(today: int, end: int) -> Callable[[Planned, Share], bool]:
    """Return a test of whether a trigger's share of the repeated week holds for every week up to `end`."""

    @cache
    def is_steady(zone: ZoneInfo) -> bool:
        stretch = first = stretch_at(zone, today - DAY)
        while stretch.offset == first.offset and stretch.end <= min(end + DAY, today + _FURTHEST):
            stretch = stretch_at(zone, stretch.end)
        return stretch.offset == first.offset and stretch.end > end + DAY

    def repeats(trigger: Planned, share: Share) -> bool:
        table, _, jitter, fires_left, pauses = trigger.walk
        if not trigger.is_weekly or pauses or fires_left is not None or table.end < end or not share.spans:
            return False
        if share.spans[0][0] + jitter + share.minutes * 60 > today + _LEAD_IN:
            return False
        return (is_steady(table.zone) and jitter < DAY) or type(table.rule) is Interval

    return repeats
