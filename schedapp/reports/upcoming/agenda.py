"""What ran in a span of time and what is still to come in it. A trigger's fires share a line, however many they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from schedapp.models import Run
from schedapp.models.enums import RunState
from schedapp.models.fields import has_label
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.planned import Planned, planned_triggers
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.walk import Span


@dataclass(frozen=True)
class Entry:
    trigger_id: int
    job: str
    trigger: str
    state: str  # `planned`, `excluded` or a `PauseCause`.
    due_at: datetime
    starts_at: datetime  # With jitter.
    last_due_at: datetime
    count: int
    reason: str = ""
    moved_to: datetime | None = None

    @property
    def shown_at(self) -> datetime:
        """A skipped fire never starts, so it is named by its due time, as its record is."""
        return self.starts_at if self.state == "planned" else self.due_at


@dataclass(frozen=True)
class Agenda:
    runs: list[Run]  # Oldest first. If not all fit, failures come before the rest.
    has_more_runs: bool
    coming: list[Entry]
    coming_total: int


class _Line(NamedTuple):
    """Only what sorting needs: the counting is left for the lines that are shown."""

    at: int
    trigger: Planned
    item: Span | Excluded


def agenda(now: datetime, start: int, end: int, scope: Scope = EVERYTHING, limit: int = 50, offset: int = 0) -> Agenda:
    """Return the agenda from `start` up to `end`. `offset` pages through what is coming."""
    instant = to_instant(now)
    runs, has_more = _runs(start, end, scope, limit) if start <= instant and not offset else ([], False)
    total = 0

    def lines() -> Iterator[_Line]:  # Streamed: holding them all at once would set off a full garbage collection.
        nonlocal total
        for trigger in planned_triggers(now, scope, until=end) if end > instant else ():
            for line in _lines(trigger, max(start, instant + 1), end - 1):
                total += 1
                yield line

    shown = nsmallest(offset + limit, lines(), key=lambda line: (line.at, line.trigger.job, line.trigger.name))
    return Agenda(runs, has_more, [_entry(line) for line in shown[offset:]], total)


def _runs(start: int, end: int, scope: Scope, limit: int) -> tuple[list[Run], bool]:
    runs = Run.objects.filter(scheduled_for__gte=to_datetime(start), scheduled_for__lt=to_datetime(end))
    runs = runs.filter(job_id=scope.job_id) if scope.job_id else runs
    runs = runs.filter(has_label(scope.label)) if scope.label else runs
    runs = runs.select_related("job", "trigger").order_by("-scheduled_for")
    latest = list(runs[: limit + 1])
    failed = list(runs.filter(state=RunState.FAILED)[: limit // 2]) if len(latest) > limit else []
    shown = list(dict.fromkeys(failed + latest))[:limit]
    return sorted(shown, key=lambda run: (run.scheduled_for, run.pk)), len(latest) > limit


def _lines(trigger: Planned, first: int, last: int) -> Iterator[_Line]:
    walk, table = trigger.walk, trigger.timing.table
    for span in walk.spans(first - walk.jitter, last - walk.jitter):
        due = span.first if span.first == walk.cursor else table.next_after(span.first - 1)
        if due is not None and due <= span.last:
            yield _Line(due if span.pause else due + walk.jitter, trigger, Span(due, span.last, span.pause))
    if table.exclusions:
        for excluded in table.excluded(first - 1, walk.end_by(last)):
            yield _Line(excluded.at, trigger, excluded)


def _entry(line: _Line) -> Entry:
    _, trigger, item = line
    entry = partial(Entry, trigger_id=trigger.id, job=trigger.job, trigger=trigger.name)
    if isinstance(item, Excluded):
        at, moved_to = to_datetime(item.at), to_datetime(item.moved_to) if item.moved_to else None
        return entry(
            state="excluded",
            due_at=at,
            starts_at=at,
            last_due_at=at,
            count=item.count,
            reason=item.reason,
            moved_to=moved_to,
        )
    first, last, pause = item
    return entry(
        state=pause.cause if pause else "planned",
        due_at=to_datetime(first),
        starts_at=to_datetime(first + trigger.walk.jitter),
        last_due_at=to_datetime(trigger.timing.table.last_until(last) or first),
        count=trigger.timing.table.count(first, last),
        reason=pause.reason if pause else "",
    )
