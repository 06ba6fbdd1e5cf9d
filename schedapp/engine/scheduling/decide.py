"""Which of a trigger's due times get a run, under its pauses and its `missed` policy. Pure; times are instants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schedapp.timetable.table import Timetable

ON_TIME_SECONDS = 60
LATE = "late"
_LATE_REASON = f"The scheduler first saw this more than {ON_TIME_SECONDS} seconds late."


class PausedSpan(NamedTuple):
    first: int
    last: int
    cause: str
    reason: str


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


def decide(
    table: Timetable,
    cursor: int | None,
    until: int,
    on_time_from: int,
    missed: str,
    fires_left: int | None,
    pauses: Sequence[PausedSpan],
) -> tuple[list[Due], int | None, int]:
    """Account for due times from `cursor` to `until`, in time that does not grow with how many were missed.

    Returns them, the new cursor, and how many count towards `max_fires`.
    """
    dues: list[Due] = []
    used = 0
    paused_now = bool(pauses) and _covering(pauses, until) is not None
    # Even what is on time: it may only have been waiting for its jitter, or for the run before it.
    switched_off = bool(pauses) and any(pause.cause == "paused" and pause.last >= until for pause in pauses)
    while cursor is not None and cursor <= until:
        if pause := pauses and _covering(pauses, cursor):
            due = _span(table, cursor, min(until, pause.last), pause.cause, pause.reason)
        elif cursor >= on_time_from or missed == "all":
            if missed == "all" and (used or switched_off or (paused_now and cursor < on_time_from)):
                break
            due = Due(cursor, cursor)
            used += 1
        else:
            limit = min([on_time_from, *(pause.first for pause in pauses if pause.first > cursor)]) - 1
            if fires_left is not None and table.count(cursor, limit) > fires_left - used:
                limit = table.nth_from(cursor, fires_left - used, limit)
            due = _span(table, cursor, limit, LATE, _LATE_REASON)
            used += due.count
        dues.append(due)
        cursor = None if used == fires_left else table.next_after(due.last)
    if missed == "latest" and dues and dues[-1].cause == LATE and not paused_now:
        late = dues.pop()
        if late.count > 1:
            dues.append(_span(table, late.first, late.last - 1, LATE, _LATE_REASON))
        dues.append(Due(late.last, late.last))
    return dues, cursor, used


def _covering(pauses: Sequence[PausedSpan], instant: int) -> PausedSpan | None:
    return next((pause for pause in pauses if pause.first <= instant <= pause.last), None)


def _span(table: Timetable, first: int, limit: int, cause: str, reason: str) -> Due:
    last = max(table.last_until(limit) or first, first)
    return Due(first, last, 1 + table.count(first + 1, last), cause, reason)
