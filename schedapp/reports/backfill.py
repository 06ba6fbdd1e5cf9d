"""What a backfill would do with each due time. The dry run and the engine both ask here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from schedapp.models import Run, Trigger
from schedapp.models.timing import Timing
from schedapp.spec.problems import InvalidInput
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.moments import first_instant, last_instant, parse_moment

MAX_RUNS = 100_000
Reprocess = Literal["none", "failed", "all"]


@dataclass(frozen=True, slots=True)
class BackfillEntry:
    scheduled_for: datetime
    interval_start: datetime
    action: Literal["run", "clear", "keep"]
    run_id: int | None  # The run that this due time already has,
    state: str | None  # and its state; `pruned` if only its history is gone.


@dataclass(frozen=True)
class BackfillPlan:
    trigger: Trigger
    timing: Timing
    reprocess: Reprocess
    entries: list[BackfillEntry]

    @property
    def total(self) -> int:
        return sum(entry.action != "keep" for entry in self.entries)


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
    return BackfillPlan(trigger, timing, reprocess, list(entries_for(trigger, timing, dues, reprocess)))


def entries_for(trigger: Trigger, timing: Timing, dues: list[int], reprocess: str) -> Iterator[BackfillEntry]:
    """`dues` are consecutive due times."""
    if not dues:
        return
    span = to_datetime(dues[0]), to_datetime(dues[-1])
    runs = Run.objects.filter(trigger=trigger, on_schedule=True, scheduled_for__range=span).exclude(kind="skip")
    existing = {row[0]: row[1:] for row in runs.values_list("scheduled_for", "id", "state", "started_at")}
    previous = to_datetime(timing.interval_start(dues[0]))
    for due in map(to_datetime, dues):
        run_id, state, started_at = existing.get(due, (None, None, None))
        action: Literal["run", "clear", "keep"]
        if run_id is None:
            if trigger.pruned_from and trigger.pruned_until and trigger.pruned_from <= due <= trigger.pruned_until:
                state = "pruned"
            action = "run" if state is None or reprocess == "all" else "keep"
        elif state in ("queued", "running"):
            action = "keep"
        else:
            never_ran = started_at is None and state in ("skipped", "missed", "cancelled")
            action = "clear" if never_ran or reprocess in ("all", state) else "keep"
        yield BackfillEntry(due, previous, action, run_id, state)
        previous = due
