"""What a backfill would do with each due time. The dry run and the engine both ask here."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args, overload

from schedapp.models import Trigger, sql
from schedapp.models.fields import SECOND
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.moments import first_instant, last_instant, parse_moment

MAX_RUNS = 100_000
Reprocess = Literal["none", "failed", "all"]
Action = Literal["run", "clear", "keep"]
_FINISHED = ("succeeded", "failed", "cancelled", "skipped", "missed")
_RUNS = f"""SELECT scheduled_for / {SECOND}, id, state,
        started_at IS NULL AND state IN ('skipped', 'missed', 'cancelled')
    FROM schedapp_run WHERE trigger_id = ? AND on_schedule AND kind <> 'skip' AND scheduled_for BETWEEN ? AND ?"""


@dataclass(frozen=True, slots=True)
class BackfillEntry:
    scheduled_for: datetime
    interval_start: datetime
    action: Action
    run_id: int | None  # The run that this due time already has,
    state: str | None  # and its state; `pruned` if only its history is gone.


@dataclass(frozen=True)
class Entries(Sequence[BackfillEntry]):
    """Each is made when it is asked for: a page shows fifty of a hundred thousand."""

    timing: Timing
    dues: list[int]
    actions: list[Action]
    records: dict[int, tuple[int | None, str | None]]  # The run and the state of the due times that have one.

    def __len__(self) -> int:
        return len(self.dues)

    @overload
    def __getitem__(self, place: int) -> BackfillEntry: ...
    @overload
    def __getitem__(self, place: slice) -> list[BackfillEntry]: ...
    def __getitem__(self, place: int | slice) -> BackfillEntry | list[BackfillEntry]:
        if isinstance(place, slice):
            return [self[each] for each in range(len(self))[place]]
        due = self.dues[place]
        previous = self.timing.interval_start(due) if due == self.dues[0] else self.dues[place - 1]
        record = self.records.get(due, (None, None))
        return BackfillEntry(to_datetime(due), to_datetime(previous), self.actions[place], *record)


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
    dues = list(table.instants(first - 1, last))
    return BackfillPlan(trigger, timing, reprocess, entries_for(trigger, timing, dues, reprocess))


def entries_for(trigger: Trigger, timing: Timing, dues: list[int], reprocess: str) -> Entries:
    """`dues` are consecutive due times."""
    actions: dict[int, Action] = dict.fromkeys(dues, "run")
    records: dict[int, tuple[int | None, str | None]] = {}
    if trigger.pruned_from and trigger.pruned_until:
        first, last = to_instant(trigger.pruned_from), to_instant(trigger.pruned_until)
        for due in dues[bisect_left(dues, first) : bisect_right(dues, last)]:
            actions[due], records[due] = "run" if reprocess == "all" else "keep", (None, "pruned")
    cleared = _FINISHED if reprocess == "all" else (reprocess,)
    runs = sql.query(_RUNS, trigger.pk, dues[0] * SECOND, dues[-1] * SECOND) if dues else []
    for due, run_id, state, never_ran in runs:
        if due in actions:
            actions[due], records[due] = "clear" if never_ran or state in cleared else "keep", (run_id, state)
    return Entries(timing, dues, list(actions.values()), records)
