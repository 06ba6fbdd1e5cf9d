"""What a backfill would do with each due time. The dry run and the engine both ask here."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import repeat
from typing import get_args

from schedapp.models import Trigger
from schedapp.models.enums import Reprocess
from schedapp.models.queries.backfills import due_times_with_runs, runs_by_due_time
from schedapp.models.timing import Timing
from schedapp.spec.events import AFTER
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.listing import due_times
from schedapp.timetable.moments import first_instant, last_instant, named_day, parse_moment

MAX_RUNS = 100_000


class Action(StrEnum):
    RUN = "run"
    CLEAR = "clear"  # Its run is cleared, and so runs again.
    KEEP = "keep"


@dataclass(frozen=True, slots=True)
class BackfillEntry:
    scheduled_for: datetime
    interval_start: datetime
    action: Action
    run_id: int | None  # The run that this due time already has,
    state: str | None  # and its state; `pruned` if only its history is gone.


@dataclass(frozen=True)
class BackfillPlan:
    trigger: Trigger
    timing: Timing
    reprocess: Reprocess
    dues: list[int]  # Consecutive due times.
    actions: list[Action]  # One for each due time.

    @property
    def total(self) -> int:
        return len(self.dues) - self.actions.count(Action.KEEP)

    def entries(self, offset: int = 0, limit: int = MAX_RUNS) -> list[BackfillEntry]:
        """Describe only some of the due times, since a page shows fifty of a hundred thousand."""
        if not (dues := self.dues[offset : offset + limit]):
            return []
        runs, pruned = runs_by_due_time(self.trigger.pk, dues[0], dues[-1]), _pruned(self.trigger, self.dues)
        entries = []
        for position, due in enumerate(dues, offset):
            previous = self.dues[position - 1] if position else self.timing.interval_start(due)
            run_id, state = runs.get(due, (None, "pruned" if position in pruned else None))
            entries.append(
                BackfillEntry(to_datetime(due), to_datetime(previous), self.actions[position], run_id, state)
            )
        return entries


def plan_backfill(trigger: Trigger, start: object, end: object, reprocess: Reprocess, now: datetime) -> BackfillPlan:
    """`start` and `end` are inclusive, as typed, in the schedule's zone. The future is left out."""
    if reprocess not in get_args(Reprocess):
        raise InvalidInput("use none, failed or all", "reprocess")
    trigger.job.require_steps()
    if not trigger.has_clock:
        advice = "backfill the first job of its chain, with what follows" if trigger.automation == AFTER else ""
        raise InvalidInput(f"{trigger} has no schedule, and so no due times to backfill; {advice or 'clear its runs'}.")
    timing = trigger.timing(to_instant(now))
    table, bounds = timing.unbounded(), []
    today = now.astimezone(table.zone).date()
    for name, text, to_bound in (("from", start, first_instant), ("to", end, last_instant)):
        try:
            bounds.append(to_bound(named_day(text, today) or parse_moment(text), table.zone))
        except ValueError as error:
            raise InvalidInput(str(error), name) from None
    first, last = bounds[0], min(bounds[1], to_instant(now))
    if first > bounds[1]:
        raise InvalidInput("the end is before the start", "to")
    if first > last:
        raise InvalidInput("this is in the future; a backfill covers only the past", "from")
    if (count := table.count(first, last)) > MAX_RUNS:
        raise InvalidInput(f"this range holds {count:,} due times and the limit is {MAX_RUNS:,}; shorten it", "to")
    return plan_due_times(trigger, timing, due_times(table, first, last), reprocess)


def plan_due_times(trigger: Trigger, timing: Timing, dues: list[int], reprocess: Reprocess) -> BackfillPlan:
    cleared, kept = due_times_with_runs(trigger.pk, dues[0], dues[-1], reprocess) if dues else ([], [])
    if reprocess != "all":
        pruned = _pruned(trigger, dues)
        kept += dues[pruned.start : pruned.stop]
    actions = dict.fromkeys(kept, Action.KEEP) | dict.fromkeys(cleared, Action.CLEAR)
    return BackfillPlan(trigger, timing, reprocess, dues, list(map(actions.get, dues, repeat(Action.RUN))))


def _pruned(trigger: Trigger, dues: list[int]) -> range:
    """Return the positions of the due times that count as run although their records were pruned."""
    if not (trigger.pruned_from and trigger.pruned_until):
        return range(0)
    return range(
        bisect_left(dues, to_instant(trigger.pruned_from)), bisect_right(dues, to_instant(trigger.pruned_until))
    )
