"""Records of due times that got no run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from schedapp.engine.scheduling.decide import LATE, Due
from schedapp.models import Run, sql
from schedapp.models.enums import PauseCause
from schedapp.models.fields import SECOND, to_json
from schedapp.models.timing import Timing
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.table import Timetable

_COLUMNS = (
    *("kind", "on_schedule", "job_id", "trigger_id", "revision_id", "labels", "queued_at", "finished_at", "state"),
    *("scheduled_for", "interval_start", "interval_end", "count", "cause", "reason", "other_run_id", "settings"),
)


@dataclass(slots=True)
class Skip:
    job_id: int
    trigger_id: int
    revision_id: int
    labels: str
    timing: Timing
    due: Due


def record_skips(skips: list[Skip], now: int) -> None:
    """A skip that carries on from the trigger's last, for the same reason, lengthens that one."""
    if not skips:
        return
    latest = {
        row[0]: row[1:]
        for row in sql.query(
            """SELECT trigger_id, id, count, interval_end, reason, settings FROM schedapp_run WHERE id IN (
                SELECT (SELECT s.id FROM schedapp_run s WHERE s.trigger_id = t.id AND s.kind = 'skip'
                        ORDER BY s.scheduled_for DESC LIMIT 1)
                FROM schedapp_trigger t WHERE t.id IN ?)""",
            [skip.trigger_id for skip in skips],
        )
    }
    new, longer = [], []
    for skip in skips:
        due, settings = skip.due, to_json({"timing": skip.timing.snapshot()})
        last = latest.pop(skip.trigger_id, None)
        is_alike = last and last[2:] == (due.interval_start * SECOND, due.reason, settings)
        # Another schedule may have stood between the two, and then this one's due times in that gap never were.
        if last and is_alike and skip.timing.table.next_after(due.interval_start) == due.first:
            longer.append((last[1] + due.count, due.last * SECOND, now, last[0]))
            continue
        owner = (skip.job_id, skip.trigger_id, skip.revision_id, skip.labels)
        times = (due.first * SECOND, due.interval_start * SECOND, due.last * SECOND)
        why = (due.cause, due.reason, due.other_run_id)
        state = "missed" if due.cause == LATE else "skipped"
        new.append(("skip", True, *owner, now, now, state, *times, due.count, *why, settings))
    sql.update("schedapp_run", ("count", "interval_end", "finished_at"), longer)
    sql.insert("schedapp_run", _COLUMNS, new)


def without(table: Timetable, due: Due, taken: list[int]) -> Iterator[Due]:
    """What is left of a span once the due times in `taken`, which is sorted, are cut out of it."""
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
    skips = Run.objects.filter(trigger_id=trigger_id, kind="skip", scheduled_for__lte=to_datetime(taken[-1]))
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
    for skip in Run.objects.filter(trigger_id=trigger_id, kind="skip", interval_end__gt=to_datetime(until)):
        table, whole = _read(skip)
        last = table.last_until(until) or 0
        kept = [_piece(table, whole, whole.first, last, whole.interval_start)] if last >= whole.first else []
        if skip.cause not in PauseCause.values:
            counted += whole.count - sum(piece.count for piece in kept)
        _rewrite(skip, kept)
    return counted


def _read(skip: Run) -> tuple[Timetable, Due]:
    first, last, before = map(to_instant, (skip.scheduled_for, skip.interval_end, skip.interval_start))
    return Timing.of(**skip.settings["timing"]).table, Due(first, last, skip.count, interval_start=before)


def _rewrite(skip: Run, pieces: list[Due]) -> None:
    if not pieces:
        skip.delete()
    for piece in pieces:
        skip.scheduled_for, skip.interval_end = to_datetime(piece.first), to_datetime(piece.last)
        skip.interval_start, skip.count = to_datetime(piece.interval_start), piece.count
        skip.save()
        skip.pk = None
