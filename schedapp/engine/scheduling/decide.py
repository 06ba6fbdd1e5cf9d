"""Which of a trigger's due times get a run, under its pauses and its `missed` policy. Pure; times are instants."""

from dataclasses import dataclass
from typing import NamedTuple

from schedapp.models.enums import PauseCause, SkipCause
from schedapp.spec.trigger import Missed
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import ON_TIME_SECONDS, Walk

_LATE_REASON = f"The scheduler first saw this more than {ON_TIME_SECONDS} seconds late."


@dataclass(slots=True)
class Due:
    """`count` due times in a row. Without a `cause` it is one due time, and it runs."""

    first: int
    last: int
    count: int = 1
    cause: str = ""
    reason: str = ""
    other_run_id: int | None = None
    interval_start: int = 0


class Decision(NamedTuple):
    dues: list[Due]
    next_due: int | None
    fires_used: int  # How many of the due times count towards `max_fires`.


def decide(walk: Walk, until: int, on_time_from: int, missed: Missed) -> Decision:
    """Account for the walk's due times up to `until`, in time that does not grow with how many were missed."""
    dues: list[Due] = []
    table, used = walk.table, 0
    is_paused_now = walk.pause_at(until) is not None
    while (cursor := walk.cursor) <= until:
        if pause := walk.pause_at(cursor):
            due = _skipped(table, cursor, min(until, pause.last), pause.cause, pause.reason)
        elif cursor < on_time_from and missed != "all":
            due = _skipped(table, cursor, walk.spans(cursor, on_time_from - 1)[0].last, SkipCause.LATE, _LATE_REASON)
            used += due.count
        elif missed == "all" and (used or _is_switched_off(walk, until) or (is_paused_now and cursor < on_time_from)):
            break  # A catch-up starts one run at a time, and none during a pause.
        else:
            due = Due(cursor, cursor)
            used += 1
        dues.append(due)
        walk = walk.after(due.last)
    if missed == "latest" and dues and dues[-1].cause == SkipCause.LATE and not is_paused_now:
        late = dues.pop()
        if late.count > 1:
            dues.append(_skipped(table, late.first, late.last - 1, SkipCause.LATE, _LATE_REASON))
        dues.append(Due(late.last, late.last))
    return Decision(dues, walk.next_due, used)


def _is_switched_off(walk: Walk, until: int) -> bool:
    """A paused trigger holds even a due time that is on time, which may have waited for jitter or the last run."""
    return any(pause.cause == PauseCause.PAUSED and pause.last >= until for pause in walk.pauses)


def _skipped(table: Timetable, first: int, limit: int, cause: str, reason: str) -> Due:
    last = max(table.last_until(limit) or first, first)
    return Due(first, last, 1 + table.count(first + 1, last), cause, reason)
