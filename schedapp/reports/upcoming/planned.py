"""Every trigger that has fires to come, read in one query and kept light enough for ten thousand."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple

from schedapp.models import Pause, sql
from schedapp.models.fields import SECOND
from schedapp.models.pauses import paused_dues
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.models.timing import Timing, stored_timing
from schedapp.reports.upcoming.fires import Pauses, Span, cut_at_pauses
from schedapp.timetable.instants import END_OF_TIME, to_instant

_PLANNED = """SELECT t.id, t.job_id, j.name, t.name, t.jitter, t.overlap, t.fire_count, s.calendars,
        s.definition, t.anchor, t.next_due_at, t.labels
    FROM schedapp_trigger t JOIN schedapp_schedule s ON s.id = t.schedule_id JOIN schedapp_job j ON j.id = t.job_id
    WHERE (t.next_due_at IS NOT NULL OR (? AND t.anchor IS NULL AND t.deleted_at IS NULL))"""


class Planned(NamedTuple):
    """Times are instants, and lengths are seconds."""

    id: int
    job_id: int
    job: str
    name: str
    timing: Timing
    jitter: int
    overlap: str
    fires_left: int | None
    cursor: int  # The first due time without a record.
    coming_from: int  # No fire that is due before this starts after now.
    pauses: Sequence[Pause]  # Those that take in a due time, or have no end.

    def __str__(self) -> str:
        return f"{self.job}/{self.name}"

    def spans(self, first: int, last: int) -> list[Span]:
        """The parts of this stretch of due times that are still to come, cut at its pauses."""
        first, last = max(first, self.coming_from), min(last, self.timing.table.end)
        if self.fires_left is not None:
            last = min(last, self._last_allowed(last))
        if not self.pauses:
            return [Span(first, last)] if first <= last else []
        return list(cut_at_pauses(first, last, self.pauses, self.jitter))

    def _last_allowed(self, last: int) -> int:
        table, left = self.timing.table, self.fires_left or 0
        for span in cut_at_pauses(self.cursor, last, self.pauses, self.jitter):
            count = 0 if span.pause else table.count(span.first, span.last)
            if count >= left:
                return table.nth_from(span.first, left, span.last)
            left -= count
        return last


def planned_triggers(
    now: datetime,
    scope: Scope = EVERYTHING,
    *,
    until: int = END_OF_TIME,
    in_zones: Callable[[str], bool] | None = None,
    unactivated_too: bool = False,
) -> Iterator[Planned]:
    """Leaving triggers out here spares reading their schedules.

    `until` leaves out those with no fire by then, unless a calendar may have taken one away.
    A trigger that was never activated is read as if it had been now, and paused at once.
    """
    statement, values = _PLANNED, list[object]([unactivated_too])
    if scope != EVERYTHING:
        statement += " AND t.id IN ?"
        values.append(scope.trigger_ids())
    if until < END_OF_TIME:
        statement += """ AND (t.next_due_at + t.jitter < ? OR s.definition LIKE '%"calendar"%')"""
        values.append((until + 1) * SECOND)
    rows = sql.query(statement, *values)
    pauses, instant = Pauses(now), to_instant(now)
    by_label, dues_of = any(pause.label for pause in pauses.shared), cache(paused_dues)
    for row in rows:
        calendars, schedule, anchor, due, labels = row[-5:]
        anchor = instant if anchor is None else anchor
        if in_zones and not in_zones(zone_named_in(schedule)):
            continue
        try:
            trigger = _unhindered(*row[:-3], anchor, due or instant * SECOND)
        except ValueError:
            continue  # The scheduler has set it aside too.
        own = pauses.of(trigger.id, trigger.job_id, json.loads(labels) if by_label else {})
        if own:
            own = [pause for pause in own if _is_due_in(schedule, calendars, anchor, dues_of(pause, trigger.jitter))]
        if due is None:
            own.append(Pause(cause="paused", start=now))
        if own or trigger.cursor + trigger.jitter <= instant:
            trigger = Planned(*trigger[:-2], max(trigger.cursor, instant + 1 - trigger.jitter), own)
        yield trigger


@lru_cache(maxsize=16_384)
def _unhindered(
    key: int,
    job_id: int,
    job: str,
    name: str,
    jitter: int,
    overlap: str,
    used: int,
    calendars: str,
    schedule: str,
    anchor: int,
    due: int,
) -> Planned:
    """Neither late nor paused. Between two requests, few of a fleet's rows change."""
    timing, cursor = stored_timing(schedule, calendars, anchor), due // SECOND
    left = timing.spec.max_fires and max(timing.spec.max_fires - used, 1)
    return Planned(key, job_id, job, name, timing, jitter // SECOND, overlap, left, cursor, cursor, ())


@lru_cache(maxsize=65_536)
def _is_due_in(schedule: str, calendars: str, anchor: int, span: tuple[int, int]) -> bool:
    """A maintenance pause applies to every trigger, but takes no fire from most."""
    due = stored_timing(schedule, calendars, anchor).table.next_after(span[0] - 1)
    return span[1] == END_OF_TIME or (due is not None and due <= span[1])


def zone_named_in(schedule: str) -> str:
    """From a stored definition's text, without the cost of parsing it."""
    return schedule.partition('"timezone":"')[2].partition('"')[0] or "UTC"


def definitions_version() -> tuple[object, ...]:
    """A key for caches: every edit and pause leaves an event, and the id tells one database from another."""
    statement = """SELECT (SELECT max(id) FROM schedapp_event),
        (SELECT uuid FROM schedapp_schedule ORDER BY id DESC LIMIT 1)"""
    return tuple(sql.query(statement)[0])
