"""Answers from what the scheduler wrote down: runs, and skips with their reasons."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Max, Min, QuerySet, Sum

from schedapp.models import Run, Trigger
from schedapp.models.enums import PauseCause, RunKind, RunState, SkipCause
from schedapp.models.timing import Timing
from schedapp.reports.health.waiting import Waits
from schedapp.reports.history.why.answer import Answer, Times, clause
from schedapp.timetable.durations import duration_in_words
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.walk import ON_TIME_SECONDS, PausedSpan
from schedapp.timetable.wording import local_clock, local_date, local_moment

_MOST_LISTED = 30
_TALLIES: dict[str, str] = {RunState.QUEUED: "still waiting", RunState.RUNNING: "still running"}
_CODES = {RunState.QUEUED: "waiting", RunState.MISSED: "missed", RunState.CANCELLED: "cancelled"}


def recorded(
    trigger: Trigger, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan], now: datetime
) -> Iterator[Answer]:
    rows = Run.objects.filter(trigger=trigger, on_schedule=True)
    within = rows.filter(scheduled_for__gte=to_datetime(first), scheduled_for__lte=to_datetime(last))
    earlier = rows.filter(kind=RunKind.SKIP, scheduled_for__lt=to_datetime(first)).order_by("-scheduled_for")[:1]
    listed = list(within.order_by("scheduled_for")[: _MOST_LISTED + 1])
    if len(listed) > _MOST_LISTED:
        # Only the last skip can reach past the span, so it alone needs its timetable.
        skips = within.filter(kind=RunKind.SKIP).order_by("-scheduled_for")
        listed = list(skips[:_MOST_LISTED])
        yield from _summed(within.exclude(pk__in=[skip.pk for skip in listed]), zone)
    reasons = Waits(now, zone).reasons(listed)
    for run in [*earlier, *listed]:
        if run.kind != RunKind.SKIP:
            yield _ran(run, reasons[run.pk], zone)
        elif answer := _skipped(run, first, last, zone, pauses):
            yield answer


def _ran(run: Run, reason: str, zone: ZoneInfo) -> Answer:
    due, why = to_instant(run.scheduled_for), f": {clause(reason)}" if reason else ""
    code, rest = "ran", f"was {run.state}{why}"
    if run.started_at:
        started = to_instant(run.started_at)
        at = local_clock if local_date(started, zone) == local_date(due, zone) else local_moment
        start = "did start" if started - due < ON_TIME_SECONDS else f"started at {at(started, zone)}"
        start += " as a backfill" if run.backfill_id else ""
        seconds = run.duration.total_seconds() if run.duration else 0
        took = duration_in_words(round(seconds, 1 if seconds < 60 else 0))
        outcomes: dict[str, str] = {
            RunState.RUNNING: f"{start} and is still running",
            RunState.SUCCEEDED: f"{start} and succeeded in {took}",
            RunState.FAILED: f"{start}, but failed after {took}{why}",
        }
        rest = outcomes.get(run.state, f"{start}, but {rest}")
        if run.was_ended_by_mark:
            rest = f"{start}, and was later marked {run.state}"
    elif run.state == RunState.QUEUED:
        code, rest = "waiting", f"has not started yet{why}"
    elif run.state in (RunState.SUCCEEDED, RunState.FAILED):
        rest = f"{run.state}{why}"
    else:
        code = "superseded" if run.cause == SkipCause.SUPERSEDED else run.state
    return Times(due, due, 1, zone).answer(code, rest, _TALLIES.get(run.state, run.state), run.state, run_id=run.pk)


def _skipped(skip: Run, first: int, last: int, zone: ZoneInfo, pauses: Sequence[PausedSpan]) -> Answer | None:
    table = Timing.of(**skip.settings["timing"]).table
    first, last = max(first, to_instant(skip.scheduled_for)), min(last, to_instant(skip.interval_end))
    if not (times := Times.within(table, first, last, zone)):
        return None
    if skip.cause in PauseCause.values:
        pause = next(
            (each for each in pauses if each.cause == skip.cause and each.first <= times.first <= each.last), None
        )
        return times.paused(skip.cause, skip.reason, pause)
    if skip.cause == SkipCause.LATE:
        back = local_moment(to_instant(skip.finished_at or skip.queued_at), zone)
        rest = f"was missed in an outage: no scheduler got to this trigger until {back}"
        return times.answer("missed", rest, "missed", "missed", run_id=skip.pk)
    tally = "skipped for overlap" if skip.cause == SkipCause.OVERLAP else "skipped"
    rest = f"was skipped because {clause(skip.reason)}"
    return times.answer(skip.cause, rest, tally, run_id=skip.pk, other_run_id=skip.other_run_id)


def _summed(runs: QuerySet[Run], zone: ZoneInfo) -> Iterator[Answer]:
    """Give one answer for each outcome, where there are too many runs to list."""
    totals = Min("scheduled_for"), Max("interval_end"), Sum("count"), Max("id")
    rows: Iterable[Any] = runs.values_list("state", "cause").annotate(*totals).order_by()
    for state, cause, first, last, count, example in rows:
        times = Times(to_instant(first), to_instant(last), count, zone)
        tally = "skipped for overlap" if cause == SkipCause.OVERLAP else _TALLIES.get(state, state)
        verb = "is" if state in _TALLIES else "was"
        rest = tally if state in (RunState.SUCCEEDED, RunState.FAILED) else f"{verb} {tally}"
        yield times.answer(_CODES.get(state, cause or "ran"), rest, tally, state, run_id=example)
