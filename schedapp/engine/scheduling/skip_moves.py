"""When a schedule changes, a skip that somebody asked for follows its fire, or is dropped if the fire has gone."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from schedapp.engine import audit
from schedapp.engine.access import Actor
from schedapp.models import Event, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.timing import Timing
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.moments import first_instant, last_instant
from schedapp.timetable.rules import Once
from schedapp.timetable.table import Timetable
from schedapp.timetable.walk import PausedSpan
from schedapp.timetable.wording import local_moment


class SkipMove(NamedTuple):
    trigger: Trigger
    old: PausedSpan
    new: PausedSpan | None  # None if it is dropped.

    def describe(self) -> str:
        zone = self.trigger.timing().table.zone
        skip = f"The skip of {self.trigger} on {local_moment(self.old.first, zone)}"
        if self.new:
            return f"{skip} moves with its fire, to {local_moment(self.new.first, zone)}."
        return f"{skip} is dropped, because the new schedule has no such fire."

    def save(self, actor: Actor, now: datetime) -> Event:
        """Return the unsaved audit event."""
        was, will = to_datetime(self.old.first), self.new and to_datetime(self.new.first)
        skip = self.trigger.pauses.filter(cause=PauseCause.SKIPPED_BY_HAND, start=was)
        if will:
            skip.update(start=will, end=will + timedelta(seconds=1))
        else:
            skip.delete()
        action = "trigger.skip_moved" if will else "trigger.skip_dropped"
        return audit.event(
            actor, now, action, self.trigger, {"due": was.isoformat()}, will and {"due": will.isoformat()}
        )


def skip_moves(
    trigger: Trigger, before: dict[str, Any] | None, pauses: Sequence[PausedSpan], now: datetime
) -> tuple[list[SkipMove], list[PausedSpan]]:
    """Return what becomes of the skips among `pauses` under the trigger's new schedule, and its pauses after that.

    `before` is that of its `Change`. Without it, each skipped fire is taken to have been the only one of its day.
    """
    table, moves = trigger.timing().table, []
    old = Timing.of(**before["timing"]).table if before and before["timing"] else None
    passed = to_instant(max(now, trigger.previous_due_at or now))
    skips = [span for span in pauses if span.cause == PauseCause.SKIPPED_BY_HAND and span.first > passed]
    kept = [span for span in pauses if span not in skips]
    taken = {skip.first for skip in skips}
    for skip in sorted(skips):
        due = skip.first
        if not table.count(due, due):
            others = _same_fire(old or Timetable(Once(due), table.zone), table, due)
            due = next((other for other in others if other not in taken), due)
        new = skip._replace(first=due, last=due, began=due) if trigger.walk(kept).reaches(due) else None
        if new:
            kept.append(new)
            taken.add(due)
        if new != skip:
            moves.append(SkipMove(trigger, skip, new))
    return moves, kept


def _same_fire(old: Timetable, new: Timetable, due: int) -> Iterator[int]:
    """Yield the fire that has the same place in the same day, if that day has as many fires as before."""
    day = to_datetime(due).astimezone(old.zone).date()
    (old_first, old_last), (first, last) = ((first_instant(day, t.zone), last_instant(day, t.zone)) for t in (old, new))
    if (place := old.count(old_first, due)) and old.count(old_first, old_last) == new.count(first, last):
        yield new.nth_from(first, place, last)
