"""What a backfill would do with each due time. The dry run and the engine both ask here."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from typing import Literal, get_args, overload

from schedapp.models import Trigger
from schedapp.models.queries.backfills import due_times_with_runs, runs_by_due_time
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.listing import due_times
from schedapp.timetable.moments import first_instant, last_instant, parse_moment

MAX_RUNS = 100_000
Reprocess = Literal["none", "failed", "all"]
Action = Literal["run", "clear", "keep"]


@dataclass(frozen=True, slots=True)
class BackfillEntry:
    scheduled_for: datetime
    interval_start: datetime
    action: Action
    run_id: int | None  # The run that this due time already has,
    state: str | None  # and its state; `pruned` if only its history is gone.


@dataclass(frozen=True)
class Entries(Sequence[BackfillEntry]):
    """Makes each entry only when it is asked for: a page shows fifty of a hundred thousand."""

    trigger: Trigger
    timing: Timing
    dues: list[int]
    actions: list[Action]

    def __len__(self) -> int:
        return len(self.dues)

    @overload
    def __getitem__(self, index: int) -> BackfillEntry: ...
    @overload
    def __getitem__(self, index: slice) -> list[BackfillEntry]: ...
    def __getitem__(self, index: int | slice) -> BackfillEntry | list[BackfillEntry]:
        if isinstance(index, int):
            return self[index : index + 1 or None][0]
        if not (dues := self.dues[index]):
            return []
        runs, pruned = runs_by_due_time(self.trigger.pk, min(dues), max(dues)), _pruned(self.trigger, self.dues)
        entries = []
        for position in range(len(self))[index]:
            due = self.dues[position]
            previous = self.dues[position - 1] if position else self.timing.interval_start(due)
            run_id, state = runs.get(due, (None, "pruned" if position in pruned else None))
            entries.append(
                BackfillEntry(to_datetime(due), to_datetime(previous), self.actions[position], run_id, state)
            )
        return entries

    def __iter__(self) -> Iterator[BackfillEntry]:
        return iter(self[:])


@dataclass(frozen=True)
class BackfillPlan:
    trigger: Trigger
    timing: Timing
    reprocess: Reprocess
    entries: Entries

    @property
    def total(self) -> int:
        return len(self.entries) - self.entries.actions.count("keep")


def plan_backfill(trigger: Trigger, start: object, end: object, reprocess: Reprocess, now: datetime) -> BackfillPlan:
    """`start` and `end` are inclusive, as typed, in the schedule's zone. The future is left out."""
    if reprocess not in get_args(Reprocess):
        raise InvalidInput("use none, failed or all", "reprocess")
    timing = trigger.timing(to_instant(now))
    table, bounds = timing.unbounded(), []
    for name, text, to_bound in (("from", start, first_instant), ("to", end, last_instant)):
        try:
            bounds.append(to_bound(parse_moment(text), table.zone))
        except ValueError as error:
            raise InvalidInput(str(error), name) from None
    first, last = bounds[0], min(bounds[1], to_instant(now))
    if first > bounds[1]:
        raise InvalidInput("the end is before the start", "to")
    if first > last:
        raise InvalidInput("this is in the future; a backfill covers only the past", "from")
    if (count := table.count(first, last)) > MAX_RUNS:
        raise InvalidInput(f"this range holds {count:,} due times and the limit is {MAX_RUNS:,}; shorten it", "to")
    dues = due_times(table, first, last)
    return BackfillPlan(trigger, timing, reprocess, entries_for(trigger, timing, dues, reprocess))


def entries_for(trigger: Trigger, timing: Timing, dues: list[int], reprocess: str) -> Entries:
    """`dues` are consecutive due times."""
    if not dues:
        return Entries(trigger, timing, [], [])
    cleared, kept = due_times_with_runs(trigger.pk, dues[0], dues[-1], reprocess)
    pruned = _pruned(trigger, dues)
    actions: dict[int, Action] = {} if reprocess == "all" else dict.fromkeys(dues[pruned.start : pruned.stop], "keep")
    actions.update(zip(kept, repeat("keep")))
    actions.update(zip(cleared, repeat("clear")))
    return Entries(trigger, timing, dues, [actions.get(due, "run") for due in dues])


def _pruned(trigger: Trigger, dues: list[int]) -> range:
    """Return the positions of the due times that count as run although their records were pruned."""
    if not (trigger.pruned_from and trigger.pruned_until):
        return range(0)
    return range(
        bisect_left(dues, to_instant(trigger.pruned_from)), bisect_right(dues, to_instant(trigger.pruned_until))
    )
