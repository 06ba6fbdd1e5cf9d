"""What ran in a span of time, what did not, and what is to come. A trigger's fires in a row share a line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from heapq import nsmallest
from itertools import chain, count

from schedapp.models import Run
from schedapp.models.enums import HeldBy, RunKind, RunState
from schedapp.models.fields import SECOND, from_micros
from schedapp.models.queries.skips import StoredSkip, count_skips_begun, skips_begun, skips_under_way
from schedapp.models.scope import EVERYTHING, Scope
from schedapp.reports.history.skipped_times import timetable_of
from schedapp.reports.upcoming.chains.following import Followers, Following
from schedapp.reports.upcoming.interruptions import Interruption, interruptions
from schedapp.reports.upcoming.planned import Planned, planned_triggers
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.walk import Span

_PENDING_REASON = "No scheduler has got to this yet."


@dataclass(frozen=True)
class Entry:
    trigger_id: int | None
    job: str
    trigger: str | None
    state: str  # `planned`, `expected`, `excluded`, `pending`, `missed`, or the cause of a skip.
    due_at: datetime
    starts_at: datetime  # With jitter; or, for a run that follows others, when it is expected to start.
    last_due_at: datetime
    count: int
    reason: str = ""
    moved_to: datetime | None = None
    run_id: int | None = None  # Of the record of a skip; or of a delayed run, which has no trigger.
    external: bool = False  # Its job runs elsewhere.

    @property
    def shown_at(self) -> datetime:
        """A skipped fire never starts, so it is named by its due time, as its record is."""
        return self.starts_at if self.state in ("planned", "expected") else self.due_at

    @property
    def last_shown_at(self) -> datetime:
        return self.last_due_at + (self.shown_at - self.due_at)


@dataclass(frozen=True)
class Agenda:
    runs: list[Run]  # Oldest first. If not all fit, failures come before the rest.
    has_more_runs: bool
    passed: list[Entry]  # Due times that have gone by without a run.
    coming: list[Entry]
    total: int  # Entries on all pages.
    interruptions: list[Interruption]

    @cached_property
    def past(self) -> list[Run | Entry]:
        items: list[Run | Entry] = [*self.runs, *self.passed]
        return sorted(items, key=lambda item: item.scheduled_for if isinstance(item, Run) else item.due_at)


# Whether it is still to come, its time, the two parts of its name, and then what its `Entry` is made from if it is
# shown. A plain tuple, since there is one for each trigger.
_Line = tuple[bool, int, str, str | int, Planned | StoredSkip | Entry, Span | Excluded]


def agenda(
    now: datetime,
    start: int,
    end: int,
    scope: Scope = EVERYTHING,
    limit: int = 50,
    offset: int = 0,
    planned: list[Planned] | None = None,
    followers: Followers | None = None,
) -> Agenda:
    """Return the agenda from `start` up to `end`. `offset` pages through its entries.

    A caller that has them passes the scope's `followers`, and its `planned_triggers` since `start` or earlier.
    """
    instant = to_instant(now)
    runs, has_more = _runs(now, start, end, scope, limit) if start <= instant and not offset else ([], False)
    skips, total = [], 0
    if start <= instant:
        begun = skips_begun(start, end, scope, most=offset + limit)
        skips, total = skips_under_way(start, scope) + begun, count_skips_begun(start, end, scope) - len(begun)

    triggers = planned_triggers(now, scope, until=end, since=start) if planned is None else planned
    lines = chain(
        _skip_lines(skips, start, end - 1),
        _unrecorded_lines(triggers, start, end - 1, instant),
        _expected_lines((followers or Followers(now, scope)).between(start, end)),
    )
    # Counted as they pass: holding them all at once would set off a full garbage collection.
    counter = count(total)
    shown = nsmallest(offset + limit, lines, key=lambda line: (line[:4], next(counter)))[offset:]
    passed, coming = ([_entry(line) for line in shown if line[0] == is_coming] for is_coming in (False, True))
    return Agenda(runs, has_more, passed, coming, next(counter), interruptions(now, start, end, scope))


def _runs(now: datetime, start: int, end: int, scope: Scope, limit: int) -> tuple[list[Run], bool]:
    runs = scope.runs().filter(scheduled_for__gte=to_datetime(start), scheduled_for__lt=to_datetime(end))
    runs = runs.exclude(held=HeldBy.TIME, scheduled_for__gt=now)
    runs = runs.exclude(kind=RunKind.SKIP).with_owners().order_by("-scheduled_for")
    latest = list(runs[: limit + 1])
    failed = list(runs.filter(state=RunState.FAILED)[: limit // 2]) if len(latest) > limit else []
    shown = list(dict.fromkeys(failed + latest))[:limit]
    return sorted(shown, key=lambda run: (run.scheduled_for, run.pk)), len(latest) > limit


def _skip_lines(skips: list[StoredSkip], first: int, last: int) -> Iterator[_Line]:
    for skip in skips:
        due = skip.first if skip.first >= first else timetable_of(skip).next_after(first - 1)
        if due is not None and due <= (until := min(last, skip.last)):
            yield False, due, "", skip.trigger_id, skip, Span(due, until)  # The order in which the database pages them.


def _unrecorded_lines(triggers: Iterable[Planned], first: int, last: int, now: int) -> Iterator[_Line]:
    """Yield what has no record yet. Some of that is in the past while no scheduler runs, or the trigger is paused."""
    soonest = max(first, now + 1)
    passed, coming = [(False, first, min(now, last))], [(True, soonest, last)]
    for trigger in triggers:
        walk, table = trigger.walk, trigger.timing.table
        cursor, jitter = walk.cursor, walk.jitter
        if cursor + jitter > last and not table.exclusions:
            continue
        for is_coming, low, high in coming if cursor + jitter > now else passed + coming:
            for span in walk.spans(low - jitter, high - jitter):
                due = cursor if span.first == cursor else table.next_after(span.first - 1)
                if due is not None and due <= span.last:
                    at = due + jitter if is_coming and not span.pause else due
                    found = span if due == span.first else Span(due, span.last, span.pause)
                    yield is_coming, at, trigger.job, trigger.name, trigger, found
        if table.exclusions and soonest <= last:
            for excluded in table.excluded(soonest - 1, walk.end_by(last)):
                yield True, excluded.at, trigger.job, trigger.name, trigger, excluded


def _expected_lines(found: Following) -> Iterator[_Line]:
    for trigger, runs in found.runs.items():
        job, start = trigger.job.name, runs[0].start // SECOND
        times = from_micros(runs[0].due), to_datetime(start), from_micros(runs[-1].due)
        reason = trigger.describe() + (". Later runs may be left out." if found.known_until else "")
        entry = Entry(trigger.pk, job, trigger.name, "expected", *times, len(runs), reason)
        yield True, start, job, trigger.name, entry, Span(start, start)


def _entry(line: _Line) -> Entry:
    is_coming, _, _, _, source, item = line
    if isinstance(source, Entry):
        return source
    if isinstance(source, StoredSkip):
        table, jitter = timetable_of(source), 0
        state, reason = "missed" if source.state == RunState.MISSED else source.cause, source.reason
        entry = partial(
            Entry, source.trigger_id, source.job, source.trigger, run_id=source.id, external=bool(source.external)
        )
    else:
        table, jitter = source.timing.table, source.walk.jitter
        state, reason = ("planned", "") if is_coming else ("pending", _PENDING_REASON)
        key, name = (None, None) if source.run_id else (source.id, source.name)
        entry = partial(Entry, key, source.job, name, run_id=source.run_id, external=source.external)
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
        state=pause.cause if pause else state,
        due_at=to_datetime(first),
        starts_at=to_datetime(first + jitter),
        last_due_at=to_datetime(table.last_until(last) or first),
        count=table.count(first, last),
        reason=pause.reason if pause else reason,
    )
