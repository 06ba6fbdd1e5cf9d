"""What ran in a span of time and what is still to come in it. A trigger's fires share a line, however many they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from heapq import nsmallest
from itertools import count as counter

from schedapp.models import Run
from schedapp.models.fields import has_label
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.upcoming.fires import Span
from schedapp.reports.upcoming.planned import Planned, planned_triggers
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.instants import to_datetime, to_instant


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


@dataclass(frozen=True)
class Agenda:
    runs: list[Run]  # Oldest first. If not all fit, failures come before the rest.
    has_more_runs: bool
    coming: list[Entry]
    coming_total: int


def agenda(now: datetime, start: int, end: int, scope: Scope = EVERYTHING, limit: int = 50, offset: int = 0) -> Agenda:
    """From `start` up to `end`. `offset` pages through what is coming."""
    instant = to_instant(now)
    runs, has_more = _runs(start, end, scope, limit) if start <= instant and not offset else ([], False)
    # Streamed: holding every trigger's line at once would set off a full garbage collection.
    triggers, numbers = planned_triggers(now, scope, until=end) if end > instant else (), counter()
    lines = (line for trigger in triggers for line in _lines(trigger, max(start, instant + 1), end - 1))
    shown = nsmallest(offset + limit, lines, key=lambda line: (*line[:3], next(numbers)))[offset:]
    return Agenda(runs, has_more, [_entry(*line[3:]) for line in shown], next(numbers))


def _runs(start: int, end: int, scope: Scope, limit: int) -> tuple[list[Run], bool]:
    runs = Run.objects.filter(scheduled_for__gte=to_datetime(start), scheduled_for__lt=to_datetime(end))
    runs = runs.filter(job_id=scope.job_id) if scope.job_id else runs
    runs = runs.filter(has_label(scope.label)) if scope.label else runs
    runs = runs.select_related("job", "trigger").order_by("-scheduled_for")
    latest = list(runs[: limit + 1])
    failed = list(runs.filter(state="failed")[: limit // 2]) if len(latest) > limit else []
    shown = list(dict.fromkeys(failed + latest))[:limit]
    return sorted(shown, key=lambda run: (run.scheduled_for, run.pk)), len(latest) > limit


def _lines(trigger: Planned, first: int, last: int) -> Iterator[tuple[int, str, str, Planned, Span | Excluded]]:
    """Only what sorting needs: the counting is left for the lines that are shown."""
    table, jitter = trigger.timing.table, trigger.jitter
    for span in trigger.spans(first - jitter, last - jitter):
        due = span.first if span.first == trigger.cursor else table.next_after(span.first - 1)
        if due is not None and due <= span.last:
            yield due + jitter, trigger.job, trigger.name, trigger, Span(due, span.last, span.pause)
    if table.exclusions:
        for excluded in table.excluded(first - 1, last):
            yield excluded.at, trigger.job, trigger.name, trigger, excluded


def _entry(trigger: Planned, item: Span | Excluded) -> Entry:
    names, table = (trigger.id, trigger.job, trigger.name), trigger.timing.table
    if isinstance(item, Excluded):
        at, moved_to = to_datetime(item.at), to_datetime(item.moved_to) if item.moved_to else None
        return Entry(*names, "excluded", at, at, at, item.count, item.reason, moved_to)
    first, last, pause = item
    count = table.count(first, last)
    final = (count > 1 and table.last_until(last)) or first
    times = (to_datetime(first), to_datetime(first + trigger.jitter), to_datetime(final))
    return Entry(*names, pause.cause if pause else "planned", *times, count, pause.reason if pause else "")
