"""Records of due times that got no run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from schedapp.engine.scheduling.decide import Due
from schedapp.models import Run, sql
from schedapp.models.enums import PauseCause, RunKind, RunState, SkipCause
from schedapp.models.fields import SECOND, to_json
from schedapp.models.queries.firing import DueTrigger, latest_skips
from schedapp.models.timing import Timing, readable_timing
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.table import Timetable


class Skip(NamedTuple):
    trigger: DueTrigger
    timing: Timing
    due: Due


def record_skips(skips: list[Skip], now: int) -> None:
    """A skip that carries on from the trigger's last, for the same reason, lengthens that one."""
    if not skips:
        return
    latest = latest_skips([skip.trigger.id for skip in skips])
    new: list[sql.Row] = []
    longer: list[sql.Row] = []
    for trigger, timing, due in skips:
        settings = to_json({"timing": timing.snapshot()})
        ending = {"interval_end": due.last * SECOND, "finished_at": now}
        last = latest.pop(trigger.id, None)
        if (
            last
            and (last.interval_end, last.reason, last.settings) == (due.interval_start * SECOND, due.reason, settings)
            # Another schedule may have stood between the two, and then this one's due times in that gap never were.
            and timing.table.next_after(due.interval_start) == due.first
        ):
            longer.append({"id": last.id, "count": last.due_times + due.count, **ending})
            continue
        new.append(
            {
                "kind": RunKind.SKIP,
                "state": RunState.MISSED if due.cause == SkipCause.LATE else RunState.SKIPPED,
                "on_schedule": True,
                "job_id": trigger.job_id,
                "trigger_id": trigger.id,
                "revision_id": trigger.revision_id,
                "labels": trigger.labels,
                "queued_at": now,
                "scheduled_for": due.first * SECOND,
                "interval_start": due.interval_start * SECOND,
                "count": due.count,
                "cause": due.cause,
                "reason": due.reason,
                "other_run_id": due.other_run_id,
                "settings": settings,
                **ending,
            }
        )
    sql.update_rows("schedapp_run", longer)
    sql.insert_rows("schedapp_run", new)


def without(table: Timetable, due: Due, taken: list[int]) -> Iterator[Due]:
    """Yield what is left of a span once the due times in `taken`, which is sorted, are cut out of it."""
    first, interval_start = due.first, due.interval_start
    for cut in taken:
        if not first <= cut <= due.last or (cut != first and table.next_after(cut - 1) != cut):
            continue
        if cut > first:
            yield _piece(table, due, first, table.last_until(cut - 1) or first, interval_start)
        first, interval_start = table.next_after(cut) or due.last + 1, cut
    if first <= due.last:
        yield _piece(table, due, first, due.last, interval_start)


def _piece(table: Timetable, due: Due, first: int, last: int, interval_start: int) -> Due:
    count = due.count if (first, last) == (due.first, due.last) else table.count(first, last)
    return replace(due, first=first, last=last, count=count, interval_start=interval_start)


def supersede_skips(trigger_id: int, taken: list[int]) -> None:
    """Take these due times, which are sorted, out of the trigger's skips: they are getting runs after all."""
    skips = Run.objects.filter(trigger_id=trigger_id, kind=RunKind.SKIP, scheduled_for__lte=to_datetime(taken[-1]))
    start = to_datetime(taken[0])
    before = skips.filter(scheduled_for__lt=start).order_by("-scheduled_for")[:1]
    for skip in [*before, *skips.filter(scheduled_for__gte=start)]:
        table, whole = _read(skip)
        if (pieces := list(without(table, whole, taken))) != [whole]:
            _rewrite(skip, pieces)


def forget_future_skips(trigger_id: int, now: int) -> int:
    """After a wrong clock is put right, due times that were written off are still to come.

    Returns how many of them had counted towards `max_fires`.
    """
    until, counted = now // SECOND, 0
    for skip in Run.objects.filter(trigger_id=trigger_id, kind=RunKind.SKIP, interval_end__gt=to_datetime(until)):
        table, whole = _read(skip)
        last = table.last_until(until) or 0
        kept = [_piece(table, whole, whole.first, last, whole.interval_start)] if last >= whole.first else []
        if skip.cause not in PauseCause.values:
            counted += whole.count - sum(piece.count for piece in kept)
        _rewrite(skip, kept)
    return counted


def _read(skip: Run) -> tuple[Timetable, Due]:
    first, last, before = map(to_instant, (skip.scheduled_for, skip.interval_end, skip.interval_start))
    if (timing := readable_timing(skip.settings["timing"])) is None:
        assert skip.trigger
        timing = skip.trigger.timing()
    return timing.table, Due(first, last, skip.count, interval_start=before)


def _rewrite(skip: Run, pieces: list[Due]) -> None:
    if not pieces:
        skip.delete()
    for piece in pieces:
        skip.scheduled_for, skip.interval_end = to_datetime(piece.first), to_datetime(piece.last)
        skip.interval_start, skip.count = to_datetime(piece.interval_start), piece.count
        skip.save()
        skip.pk = None
